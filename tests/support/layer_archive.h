/** A .pt2 archive in memory, whose weight "w" is float32 [33, 40] and whose input is int64 [5]:
 *
 *      def forward(ids):
 *          return relu(linear(embedding(ids, w), w)) */
#pragma once

#include "program_archive.h"

#include <stdbool.h>
#include <stdio.h>

enum { LAYER_OUTPUTS = 33, LAYER_INPUTS = 40, LAYER_ROWS = 5 };

/** Takes JSON with ' for its quotes, and ` for the quotes of the JSON within its strings. */
static inline void put_json(archive_bytes *to, archive_bytes *directory, const char *name,
                            const char *text) {
    archive_bytes json = {0};
    for (const char *at = text; *at; at++) {
        if (*at == '`') put_bytes(&json, "\\", 1);
        put_bytes(&json, *at == '`' || *at == '\'' ? "\"" : at, 1);
    }
    put_member(to, directory, name, json.bytes, json.size);
    free(json.bytes);
}

/** `weight` is the floats, or else the image of a quantised matrix. */
static inline archive_bytes layer_archive(const void *weight, size_t size, bool is_image) {
    static const char GRAPH[] =
        "{'schema_version': {'major': 8}, 'range_constraints': {}, 'graph_module': {'graph': {"
        " 'inputs': [{'as_tensor': {'name': 'w'}}, {'as_tensor': {'name': 'ids'}}],"
        " 'outputs': [{'as_tensor': {'name': 'z'}}], 'tensor_values': {"
        "  'w': {'dtype': 7, 'sizes': [{'as_int': 33}, {'as_int': 40}]},"
        "  'ids': {'dtype': 5, 'sizes': [{'as_int': 5}]},"
        "  'x': {'dtype': 7, 'sizes': [{'as_int': 5}, {'as_int': 40}]},"
        "  'y': {'dtype': 7, 'sizes': [{'as_int': 5}, {'as_int': 33}]},"
        "  'z': {'dtype': 7, 'sizes': [{'as_int': 5}, {'as_int': 33}]}}, 'nodes': ["
        "  {'target': 'aten.embedding.default', 'outputs': [{'as_tensor': {'name': 'x'}}],"
        "   'inputs': [{'name': 'weight', 'arg': {'as_tensor': {'name': 'w'}}},"
        "              {'name': 'indices', 'arg': {'as_tensor': {'name': 'ids'}}}]},"
        "  {'target': 'aten.linear.default', 'outputs': [{'as_tensor': {'name': 'y'}}],"
        "   'inputs': [{'name': 'input', 'arg': {'as_tensor': {'name': 'x'}}},"
        "              {'name': 'weight', 'arg': {'as_tensor': {'name': 'w'}}}]},"
        "  {'target': 'aten.relu.default', 'outputs': [{'as_tensor': {'name': 'z'}}],"
        "   'inputs': [{'name': 'self', 'arg': {'as_tensor': {'name': 'y'}}}]}]},"
        " 'signature': {'input_specs': [{'parameter': {'parameter_name': 'w'}}, {'user_input': "
        "{}}],"
        "  'output_specs': [{'user_output': {}}]},"
        " 'module_call_graph': [{'fqn': '', 'signature': {'forward_arg_names': ['ids'],"
        "  'in_spec': '[1, {`type`: `t`, `children_spec`: [{`type`: `t`, `children_spec`:"
        "   [{`children_spec`: []}]}, {`type`: `t`, `children_spec`: []}]}]',"
        "  'out_spec': '[1, {`children_spec`: []}]'}}]}}";
    char shape[128] = "7, 'sizes': [{'as_int': 33}, {'as_int': 40}], 'strides': [{'as_int': 40}, ",
         config[512];
    if (is_image)
        snprintf(shape, sizeof shape, "1, 'sizes': [{'as_int': %zu}], 'strides': [", size);
    snprintf(config, sizeof config,
             "{'config': {'w': {'path_name': 'w', 'tensor_meta': {'dtype': %s{'as_int': 1}],"
             " 'storage_offset': {'as_int': 0}, 'layout': 7}}}}",
             shape);
    const char *const texts[][2] = {
        {"m/archive_format", "pt2"},
        {"m/archive_version", is_image ? "wick.quantized.1" : "0"},
        {"m/data/constants/model_constants_config.json", "{'config': {}}"},
        {"m/data/weights/model_weights_config.json", config},
        {"m/models/model.json", GRAPH}};
    const size_t count = sizeof texts / sizeof *texts;
    archive_bytes archive = {0}, directory = {0};
    for (size_t i = 0; i < count; i++) put_json(&archive, &directory, texts[i][0], texts[i][1]);
    put_member(&archive, &directory, "m/data/weights/w", weight, size);
    return end_archive(archive, directory, count + 1);
}
