#include "vulkan/spirv.h"

#include "vulkan/delta_coding.h"

#include <stdlib.h>
#include <string.h>

enum { ID_BOUND_AT = 3, MAX_ADDED_WORDS = 64 };

enum {
    OP_NOP = 0,
    OP_EXTENSION = 10,
    OP_EXT_INST_IMPORT = 11,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_CAPABILITY = 17,
    OP_FUNCTION = 54,
    OP_FUNCTION_END = 56,
    OP_FUNCTION_CALL = 57,
    OP_DECORATE = 71,
    OP_F_ADD = 129,
    OP_F_SUB = 131,
    OP_F_MUL = 133,
    OP_F_DIV = 136,
    OP_VECTOR_TIMES_SCALAR = 142,
    OP_LABEL = 248,
    OP_SWITCH = 251,
};

enum { CAPABILITY_FLOAT64 = 10, DECORATION_SPEC_ID = 1, DECORATION_NO_CONTRACTION = 42 };

static const struct {
    uint32_t capability, mode;
} FLOAT_CONTROLS[WK_VK_FLOAT_MODES] = {
    [WK_VK_KEEPS_SPECIALS] = {4466, 4461},   // SignedZeroInfNanPreserve
    [WK_VK_KEEPS_SUBNORMALS] = {4464, 4459}, // DenormPreserve
    [WK_VK_ROUNDS_TO_EVEN] = {4467, 4462},   // RoundingModeRTE
};

typedef struct {
    const uint32_t *value; // of a specialisation constant
    uint32_t *function;    // its first instruction
    bool is_called;
} id_facts;

/** An instruction that is dropped becomes an OP_NOP of its own length. */
typedef struct {
    uint32_t *start, *end;
    id_facts *ids;
    uint32_t entry;
    bool has_float64;
} program;

static uint32_t opcode(const uint32_t *at) { return *at & 0xffff; }
static uint32_t length(const uint32_t *at) { return *at >> 16; }
static uint32_t first_word(uint32_t op, uint32_t words) { return words << 16 | op; }
static void drop(uint32_t *at) { *at = first_word(OP_NOP, length(at)); }

/** Finds the functions, the entry point and the values of the specialisation constants. */
static void survey(program *p, const uint32_t *constants) {
    for (uint32_t *at = p->start; at < p->end; at += length(at)) {
        uint32_t op = opcode(at);
        if (op == OP_CAPABILITY && at[1] == CAPABILITY_FLOAT64) p->has_float64 = true;
        if (op == OP_ENTRY_POINT) p->entry = at[2];
        if (op == OP_DECORATE && at[2] == DECORATION_SPEC_ID)
            p->ids[at[1]].value = &constants[at[3]];
        if (op == OP_FUNCTION) p->ids[at[2]].function = at;
    }
}

static bool is_target(const uint32_t *choice, uint32_t label) {
    for (uint32_t i = 2; i < length(choice); i += 2)
        if (choice[i] == label) return true;
    return false;
}

/** Reduces a switch to the case for `value`. glslang puts the blocks of each case together, between
 *  the switch and its merge block. */
static void resolve(uint32_t *choice, uint32_t value) {
    uint32_t chosen = choice[2], merge = choice[-2], words = length(choice);
    for (uint32_t i = 3; i < words; i += 2)
        if (choice[i] == value) chosen = choice[i + 1];

    bool is_dead = false;
    for (uint32_t *at = choice + words; opcode(at) != OP_LABEL || at[1] != merge;
         at += length(at)) {
        if (opcode(at) == OP_LABEL && is_target(choice, at[1])) is_dead = at[1] != chosen;
        if (is_dead) drop(at);
    }
    choice[0] = first_word(OP_SWITCH, 3);
    choice[2] = chosen;
    if (words > 3) choice[3] = first_word(OP_NOP, words - 3);
}

/** Marks a function and those that it calls, and resolves their switches. GLSL has no recursion, so
 *  the depth is small. */
static void mark_called(program *p, uint32_t function) {
    if (p->ids[function].is_called) return;
    p->ids[function].is_called = true;
    for (uint32_t *at = p->ids[function].function; at && opcode(at) != OP_FUNCTION_END;
         at += length(at)) {
        if (opcode(at) == OP_SWITCH && p->ids[at[1]].value) resolve(at, *p->ids[at[1]].value);
        if (opcode(at) == OP_FUNCTION_CALL) mark_called(p, at[3]);
    }
}

static void drop_uncalled(const program *p) {
    bool is_dead = false;
    for (uint32_t *at = p->start; at < p->end; at += length(at)) {
        if (opcode(at) == OP_FUNCTION) is_dead = !p->ids[at[2]].is_called;
        if (is_dead) drop(at);
    }
}

static uint32_t *emit(uint32_t *out, uint32_t op, const void *operands, size_t size) {
    *out = first_word(op, 1 + (uint32_t)size / 4);
    memcpy(out + 1, operands, size);
    return out + length(out);
}

/** Declares what the float modes need. That must follow the module's capabilities and precede its
 *  imports. */
static uint32_t *emit_capabilities(uint32_t *out, wk_vk_float_modes float32,
                                   wk_vk_float_modes float64) {
    static const char extension[24] = "SPV_KHR_float_controls";
    const uint32_t *start = out;
    for (int i = 0; i < WK_VK_FLOAT_MODES; i++)
        if (float32.has[i] || float64.has[i])
            out = emit(out, OP_CAPABILITY, &FLOAT_CONTROLS[i].capability, 4);
    return out == start ? out : emit(out, OP_EXTENSION, extension, sizeof extension);
}

static uint32_t *emit_modes(uint32_t *out, uint32_t entry, wk_vk_float_modes modes, uint32_t bits) {
    for (int i = 0; i < WK_VK_FLOAT_MODES; i++)
        if (modes.has[i])
            out =
                emit(out, OP_EXECUTION_MODE, (uint32_t[]){entry, FLOAT_CONTROLS[i].mode, bits}, 12);
    return out;
}

static uint32_t *forbid_contraction(uint32_t *out, const program *p) {
    for (const uint32_t *at = p->start; at < p->end; at += length(at)) {
        uint32_t op = opcode(at);
        if (op == OP_F_ADD || op == OP_F_SUB || op == OP_F_MUL || op == OP_F_DIV ||
            op == OP_VECTOR_TIMES_SCALAR)
            out = emit(out, OP_DECORATE, (uint32_t[]){at[2], DECORATION_NO_CONTRACTION}, 8);
    }
    return out;
}

/** The shaders have one import, one entry point with one execution mode, and no extension. */
static uint32_t *emit_program(uint32_t *out, const program *p, const wk_vk_float_modes *modes) {
    wk_vk_float_modes float64 = p->has_float64 ? modes[1] : (wk_vk_float_modes){{0}};
    for (const uint32_t *at = p->start; at < p->end; at += length(at)) {
        if (opcode(at) == OP_EXT_INST_IMPORT) out = emit_capabilities(out, modes[0], float64);
        if (opcode(at) != OP_NOP) out = emit(out, opcode(at), at + 1, 4 * (length(at) - 1));
        if (opcode(at) == OP_EXECUTION_MODE) {
            out = emit_modes(emit_modes(out, p->entry, modes[0], 32), p->entry, float64, 64);
            out = forbid_contraction(out, p);
        }
    }
    return out;
}

uint32_t *wk_vk_specialise(const uint32_t *module, size_t *count, const uint32_t *constants,
                           const wk_vk_float_modes *modes) {
    // A decoration is shorter than the instruction that it is for.
    uint32_t *out = malloc(4 * (2 * *count + MAX_ADDED_WORDS)), *copy = malloc(4 * *count);
    id_facts *ids = calloc(module[ID_BOUND_AT], sizeof *ids);
    if (out && copy && ids) {
        memcpy(copy, module, 4 * *count);
        program p = {.start = copy + WK_SPIRV_HEADER_WORDS, .end = copy + *count, .ids = ids};
        survey(&p, constants);
        mark_called(&p, p.entry);
        drop_uncalled(&p);
        memcpy(out, module, 4 * WK_SPIRV_HEADER_WORDS);
        *count = (size_t)(emit_program(out + WK_SPIRV_HEADER_WORDS, &p, modes) - out);
    } else {
        free(out);
        out = NULL;
    }
    free(copy);
    free(ids);
    return out;
}
