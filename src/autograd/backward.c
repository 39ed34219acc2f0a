/** The calls that start a backward pass: their keywords, and the gradients to start from. */
#include "autograd/history.h"
#include "autograd/pass.h"
#include "autograd/step.h"

#include <wick/ops.h>

typedef struct {
    const char *name; // for messages
    wk_tensors outputs, seeds, inputs;
    bool has_seeds, has_inputs, has_retain_graph;
    bool retain_graph, create_graph, allow_unused;
    wk_tensor **grads; // NULL to add to the tensors' own
} request;

static bool read_flag(wk_ctx *c, const request *r, const wk_arg *keyword, bool *flag) {
    *flag = keyword->as.integer;
    return keyword->kind == WK_KIND_BOOL ||
           wk_fail(c, WK_ETYPE, "%s: the keyword with key %d must be a bool", r->name,
                   keyword->key);
}

static bool read_list(wk_ctx *c, const request *r, const wk_arg *keyword, wk_tensors *list) {
    *list = keyword->as.tensors;
    return keyword->kind == WK_KIND_TENSORS ||
           wk_fail(c, WK_ETYPE, "%s: the keyword with key %d must be a list of tensors", r->name,
                   keyword->key);
}

static bool read_keyword(wk_ctx *c, request *r, const wk_arg *keyword) {
    const wk_key key = keyword->key;
    r->has_seeds |= key == WK_KEY_GRAD_OUTPUTS;
    r->has_inputs |= key == WK_KEY_INPUTS;
    r->has_retain_graph |= key == WK_KEY_RETAIN_GRAPH;
    if (key == WK_KEY_GRAD_OUTPUTS) return read_list(c, r, keyword, &r->seeds);
    if (key == WK_KEY_RETAIN_GRAPH) return read_flag(c, r, keyword, &r->retain_graph);
    if (key == WK_KEY_CREATE_GRAPH) return read_flag(c, r, keyword, &r->create_graph);
    if (key == WK_KEY_INPUTS && !r->grads) return read_list(c, r, keyword, &r->inputs);
    if (key == WK_KEY_ALLOW_UNUSED && r->grads) return read_flag(c, r, keyword, &r->allow_unused);
    return wk_fail(c, WK_ETYPE, "%s: unexpected keyword with key %d", r->name, key);
}

/** The edges of these tensors. Their nodes are kept in the scope, so that a hook cannot free
 *  them. */
static wk_edge *edges_of(wk_ctx *c, const request *r, wk_tensors tensors, const char *role) {
    if (!tensors.count || !tensors.items)
        return wk_fail(c, WK_EVALUE, "%s: there must be at least one %s", r->name, role);
    if (tensors.count > PTRDIFF_MAX / sizeof(wk_edge))
        return wk_fail(c, WK_EVALUE, "%s: %zu %ss are too many", r->name, tensors.count, role);
    wk_edge *edges = wk_scratch(c, tensors.count * sizeof *edges);
    for (size_t i = 0; edges && i < tensors.count; i++) {
        if (!tensors.items[i]) return wk_fail(c, WK_ETYPE, "%s: %s %zu is NULL", r->name, role, i);
        if (!wk_requires_grad(tensors.items[i]))
            return wk_fail(c, WK_EVALUE, "%s: %s %zu does not require grad, and has no grad_fn",
                           r->name, role, i);
        edges[i] = wk_edge_of(c, tensors.items[i]);
        if (!edges[i].node || !wk_scope_reserve(c, 1)) return NULL;
        wk_scope_push(c, wk_retain(edges[i].node));
    }
    return edges;
}

static wk_tensor *seed_for(wk_ctx *c, const request *r, size_t i, const wk_tensor_meta *meta) {
    wk_tensor *output = r->outputs.items[i], *seed = r->has_seeds ? r->seeds.items[i] : NULL;
    if (!seed && (wk_tensor_numel(output) != 1 || wk_dtype_is_complex(output->dtype)))
        return wk_fail(c, WK_EVALUE,
                       "%s: a gradient can be implicitly created only for real scalar outputs, and "
                       "output %zu has shape %s in %s",
                       r->name, i, wk_shape_text(output).chars, wk_dtype_name(output->dtype));
    if (!seed) return wk_fitted(c, wk_ones_like(c, output), meta);
    if (!wk_has_sizes(seed, output->ndim, output->sizes))
        return wk_fail(c, WK_ESHAPE, "%s: output %zu has shape %s, but its gradient has shape %s",
                       r->name, i, wk_shape_text(output).chars, wk_shape_text(seed).chars);
    if (wk_dtype_is_complex(seed->dtype) != wk_dtype_is_complex(output->dtype))
        return wk_fail(c, WK_EDTYPE, "%s: output %zu is %s, but its gradient is %s", r->name, i,
                       wk_dtype_name(output->dtype), wk_dtype_name(seed->dtype));
    if (seed->ndim && wk_backend_of(seed) != wk_backend_of(output))
        return wk_fail(c, WK_EVALUE, "%s: output %zu is on %s, but its gradient is on %s", r->name,
                       i, wk_device_name(wk_device_of(output)), wk_device_name(wk_device_of(seed)));
    // The extra reference in the scope stops the pass from overwriting the caller's tensor.
    return wk_fitted(c, seed->is_number ? wk_clone(c, seed) : wk_tensor_same(c, seed), meta);
}

static bool run(wk_ctx *c, const request *r) {
    wk_backward_pass pass = {.roots = edges_of(c, r, r->outputs, "output"),
                             .root_count = r->outputs.count,
                             .found = r->grads,
                             .retains_graph =
                                 r->has_retain_graph ? r->retain_graph : r->create_graph};
    if (!pass.roots) return false;
    if (r->has_seeds && (r->seeds.count != pass.root_count || !r->seeds.items))
        return wk_fail(c, WK_EVALUE, "%s: there are %zu gradients for %zu outputs", r->name,
                       r->seeds.items ? r->seeds.count : 0, pass.root_count);
    if (r->has_inputs) {
        pass.targets = edges_of(c, r, r->inputs, "input");
        pass.target_count = r->inputs.count;
    }
    wk_tensor **seeds = wk_ready(c) ? wk_scratch(c, pass.root_count * sizeof(wk_tensor *)) : NULL;
    for (size_t i = 0; seeds && i < pass.root_count; i++)
        if (!(seeds[i] = seed_for(c, r, i, &wk_result_at(pass.roots[i])->meta))) return false;
    for (size_t i = 0; !r->grads && i < pass.target_count; i++)
        if (!wk_retain_grad(c, r->inputs.items[i])) return false;
    pass.seeds = seeds;
    return seeds && wk_run_pass(c, &pass);
}

static bool differentiate(wk_ctx *c, request *r, const wk_arg *keywords) {
    wk_note_unrecorded_work(c);
    for (; keywords && keywords->key; keywords++)
        if (keywords->kind != WK_KIND_NONE && !read_keyword(c, r, keywords)) return false;
    const size_t mark = c->scope_count;
    const bool was_enabled = wk_set_grad_enabled(c, r->create_graph);
    const bool is_done = run(c, r);
    wk_set_grad_enabled(c, was_enabled);
    wk_scope_drop(c, mark);
    return is_done;
}

bool(wk_backward_all)(wk_ctx *c, wk_tensor *const *outputs, size_t output_count,
                      const wk_arg *keywords) {
    request r = {.name = "backward", .outputs = {outputs, output_count}};
    return wk_ready(c) && differentiate(c, &r, keywords);
}

bool(wk_backward)(wk_ctx *c, wk_tensor *output, const wk_arg *keywords) {
    return (wk_backward_all)(c, &output, 1, keywords);
}

bool(wk_gradients)(wk_ctx *c, wk_tensor *const *outputs, size_t output_count,
                   wk_tensor *const *inputs, size_t input_count, wk_tensor **grads,
                   const wk_arg *keywords) {
    for (size_t i = 0; grads && i < input_count; i++) grads[i] = NULL;
    if (!wk_ready(c)) return false;
    if (!grads) return wk_fail(c, WK_ETYPE, "grad: the place for the gradients is NULL");
    request r = {.name = "grad",
                 .outputs = {outputs, output_count},
                 .inputs = {inputs, input_count},
                 .has_inputs = true,
                 .grads = grads};
    if (!wk_scope_reserve(c, input_count) || !differentiate(c, &r, keywords)) return false;

    const size_t mark = c->scope_count;
    for (size_t i = 0; i < input_count; i++) {
        if (grads[i])
            wk_scope_push(c, &grads[i]->object);
        else if (!r.allow_unused)
            wk_report(
                c, WK_EVALUE,
                "grad: input %zu appears to not have been used in the graph; set allow_unused "
                "if that is meant",
                i);
    }
    if (wk_ready(c)) return true;
    wk_scope_drop(c, mark);
    for (size_t i = 0; i < input_count; i++) grads[i] = NULL;
    return false;
}
