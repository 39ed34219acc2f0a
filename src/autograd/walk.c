#include "autograd/walk.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 32 }; // nodes; a power of two, as the hash table needs

/** Where the node is in the table, or would go. */
static size_t *place_of(const wk_walk *walk, const wk_grad_node *node) {
    const size_t mask = 2 * walk->capacity - 1;
    size_t at = wk_hash_address(node) & mask;
    while (walk->table[at] && walk->visits[walk->table[at] - 1].node != node) at = (at + 1) & mask;
    return &walk->table[at];
}

wk_visit *wk_visit_of(const wk_walk *walk, const wk_grad_node *node) {
    const size_t number = node ? *place_of(walk, node) : 0;
    return number ? &walk->visits[number - 1] : NULL;
}

static void fill_table(wk_walk *walk) {
    memset(walk->table, 0, 2 * walk->capacity * sizeof *walk->table);
    for (size_t i = 0; i < walk->count; i++) *place_of(walk, walk->visits[i].node) = i + 1;
}

static bool grow(wk_ctx *c, wk_walk *walk) {
    const size_t capacity = walk->capacity ? 4 * walk->capacity : FIRST_CAPACITY;
    wk_visit *visits = wk_scratch(c, capacity * (sizeof *visits + 2 * sizeof *walk->table));
    if (!visits) return false;
    if (walk->count) memcpy(visits, walk->visits, walk->count * sizeof *visits);
    walk->visits = visits;
    walk->table = (size_t *)(visits + capacity);
    walk->capacity = capacity;
    fill_table(walk);
    return true;
}

/** `rank` is that of the node that the edge is from. */
static bool reach(wk_ctx *c, wk_walk *walk, wk_grad_node *node, uint64_t rank) {
    if (!node) return true;
    if (walk->count == walk->capacity && !grow(c, walk)) return false;
    size_t *place = place_of(walk, node);
    if (!*place) {
        walk->visits[walk->count] = (wk_visit){
            node, walk->result_count, node->derivative ? 2 * node->sequence : UINT64_MAX, false};
        *place = ++walk->count;
        walk->result_count += node->result_count;
        const size_t operands = node->input_count + node->result_count;
        if (operands > walk->max_operands) walk->max_operands = operands;
    }
    wk_visit *visit = &walk->visits[*place - 1];
    if (visit->rank >= rank) visit->rank = rank - 1;
    return true;
}

static int by_falling_rank(const void *first, const void *second) {
    const wk_visit *a = first, *b = second;
    if (a->rank != b->rank) return a->rank > b->rank ? -1 : 1;
    return (a->first_result > b->first_result) - (a->first_result < b->first_result);
}

bool wk_walk_from(wk_ctx *c, wk_walk *walk, const wk_edge *roots, size_t count) {
    *walk = (wk_walk){0};
    if (!grow(c, walk)) return false;
    for (size_t i = 0; i < count; i++)
        if (!reach(c, walk, roots[i].node, UINT64_MAX)) return false;
    for (size_t i = 0; i < walk->count; i++) {
        const wk_grad_node *node = walk->visits[i].node;
        for (size_t j = 0; j < node->input_count; j++)
            if (!reach(c, walk, node->operands[j].edge.node, 2 * node->sequence)) return false;
    }
    qsort(walk->visits, walk->count, sizeof *walk->visits, by_falling_rank);
    fill_table(walk);
    return true;
}
