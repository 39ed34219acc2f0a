#include "expression/integers.h"

#include "expression/numbers.h"

#include <string.h>

enum { MAX_OPERANDS = 4 };

// Each takes the operands in the order of its row below.

static wk_int128 absolute(const wk_int128 *x) { return wk_magnitude(x[0]); }
static wk_int128 square(const wk_int128 *x) { return wk_saturated_product(x[0], x[0]); }
static wk_int128 add(const wk_int128 *x) { return x[0] + wk_saturated_product(x[1], x[2]); }
static wk_int128 sub(const wk_int128 *x) { return x[0] - wk_saturated_product(x[1], x[2]); }
static wk_int128 maximum(const wk_int128 *x) { return x[0] > x[1] ? x[0] : x[1]; }
static wk_int128 minimum(const wk_int128 *x) { return x[0] < x[1] ? x[0] : x[1]; }
static wk_int128 heaviside(const wk_int128 *x) { return x[0] == 0 ? x[1] : x[0] > 0; }
static wk_int128 threshold(const wk_int128 *x) { return x[0] > x[1] ? x[0] : x[2]; }

static wk_int128 addcmul(const wk_int128 *x) {
    return x[0] + wk_saturated_product(wk_saturated_product(x[1], x[2]), x[3]);
}

static wk_int128 gcd(const wk_int128 *x) {
    return x[1] ? gcd((wk_int128[]){x[1], x[0] % x[1]}) : wk_magnitude(x[0]);
}

static wk_int128 lcm(const wk_int128 *x) {
    return x[0] ? wk_magnitude(wk_saturated_product(x[0] / gcd(x), x[1])) : 0;
}

typedef struct {
    const char *name;
    size_t positional; // operands, which are all needed; any after them is 1 by default
    const char *keys[MAX_OPERANDS];
    wk_int128 (*apply)(const wk_int128 *operands);
    wk_symbol_id symbol;       // that does the same, where `apply` is NULL
    const char *rounding_mode; // that the call must give
    const char *alias;
} function;

static const function FUNCTIONS[] = {
    {"abs", 1, {"self"}, .apply = absolute, .alias = "absolute"},
    {"square", 1, {"self"}, .apply = square},
    {"add", 2, {"self", "other", "alpha"}, .apply = add},
    {"sub", 2, {"self", "other", "alpha"}, .apply = sub, .alias = "subtract"},
    {"addcmul", 3, {"self", "tensor1", "tensor2", "value"}, .apply = addcmul},
    {"maximum", 2, {"self", "other"}, .apply = maximum},
    {"minimum", 2, {"self", "other"}, .apply = minimum},
    {"fmax", 2, {"self", "other"}, .apply = maximum},
    {"fmin", 2, {"self", "other"}, .apply = minimum},
    {"heaviside", 2, {"self", "values"}, .apply = heaviside},
    {"threshold", 3, {"self", "threshold", "value"}, .apply = threshold},
    {"gcd", 2, {"self", "other"}, .apply = gcd},
    {"lcm", 2, {"self", "other"}, .apply = lcm},
    {"neg", 1, {"self"}, .symbol = WK_NEGATIVE, .alias = "negative"},
    {"mul", 2, {"self", "other"}, .symbol = WK_TIMES, .alias = "multiply"},
    {"pow", 2, {"self", "exponent"}, .symbol = WK_POWER},
    {"floor_divide", 2, {"self", "other"}, .symbol = WK_FLOOR_DIVIDE},
    {"div",
     2,
     {"self", "other"},
     .symbol = WK_FLOOR_DIVIDE,
     .rounding_mode = "floor",
     .alias = "divide"},
    {"div",
     2,
     {"self", "other"},
     .symbol = WK_TRUNCATED_DIVIDE,
     .rounding_mode = "trunc",
     .alias = "divide"},
    {"remainder", 2, {"self", "other"}, .symbol = WK_REMAINDER},
    {"fmod", 2, {"self", "other"}, .symbol = WK_TRUNCATED_REMAINDER},
    {"bitwise_not", 1, {"self"}, .symbol = WK_BIT_NOT},
    {"bitwise_and", 2, {"self", "other"}, .symbol = WK_AND},
    {"bitwise_or", 2, {"self", "other"}, .symbol = WK_OR},
    {"bitwise_xor", 2, {"self", "other"}, .symbol = WK_XOR},
    {"bitwise_left_shift", 2, {"self", "other"}, .symbol = WK_SHIFT_LEFT},
    {"bitwise_right_shift", 2, {"self", "other"}, .symbol = WK_SHIFT_RIGHT},
};

/** A plain number cannot be changed in place, so abs_ is treated as abs. */
static bool is_called(const wk_op *op, const char *name) {
    if (!name || strncmp(wk_op_name(op), name, strlen(name)) != 0) return false;
    const char *rest = wk_op_name(op) + strlen(name);
    return !*rest || strcmp(rest, "_") == 0;
}

/** The operand that an argument is, or MAX_OPERANDS if it is none. */
static size_t place_of(const function *f, const wk_arg *args, size_t index) {
    if (args[index].key == WK_KEY_POSITIONAL) return index < f->positional ? index : MAX_OPERANDS;
    for (size_t i = 0; i < MAX_OPERANDS && f->keys[i]; i++)
        if (args[index].key == wk_key_find(f->keys[i])) return i;
    return MAX_OPERANDS;
}

/** Bools alone are left to the operator, which keeps them bools. */
static bool bind(const function *f, const wk_arg *args, wk_int128 *operands) {
    bool is_given[MAX_OPERANDS] = {false}, has_int = false, has_mode = !f->rounding_mode;
    for (size_t i = 0; args[i].key != WK_KEY_END; i++) {
        const wk_arg *arg = &args[i];
        if (!has_mode && arg->key == WK_KEY_ROUNDING_MODE && arg->kind == WK_KIND_TEXT &&
            strcmp(arg->as.text, f->rounding_mode) == 0) {
            has_mode = true;
            continue;
        }
        size_t place = place_of(f, args, i);
        if (place == MAX_OPERANDS || is_given[place] || !wk_is_integer(*arg)) return false;
        is_given[place] = true;
        operands[place] = wk_integer_value(*arg);
        has_int |= arg->kind != WK_KIND_BOOL;
    }
    for (size_t i = 0; i < f->positional; i++)
        if (!is_given[i]) return false;
    return has_int && has_mode;
}

bool wk_calculate_function(const wk_op *op, const wk_arg *args, wk_arg *result,
                           const char **failure) {
    for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
        const function *f = &FUNCTIONS[i];
        wk_int128 x[MAX_OPERANDS] = {1, 1, 1, 1};
        if (!(is_called(op, f->name) || is_called(op, f->alias)) || !bind(f, args, x)) continue;
        if (!f->apply && f->symbol == WK_POWER && x[1] < 0) return false; // which is no integer
        *failure = f->apply ? wk_give_integer(f->apply(x), result)
                            : wk_calculate_integers(f->symbol, x[0], x[1], result);
        return true;
    }
    return false;
}
