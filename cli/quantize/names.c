#include "quantize/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

wk_dotted_name wk_dotted_name_of(const wk_file *file, size_t index) {
    wk_dotted_name dotted = {"."};
    const char *name = wk_file_name(file, index);
    size_t length = strlen(name), room = sizeof dotted.chars - sizeof ".";
    if (fnmatch("*:0", name, 0) == 0) length -= strlen(":0");
    char *next = dotted.chars + 1;
    for (size_t i = length > room ? length - room : 0; i < length; i++)
        *next++ = (char)(name[i] == '/' ? '.' : tolower((unsigned char)name[i]));
    return dotted;
}

bool wk_matches_any(const char *dotted, const char *const *patterns) {
    while (*patterns && fnmatch(*patterns, dotted, 0) != 0) patterns++;
    return *patterns != NULL;
}

const char *wk_name_within_block(const char *dotted) {
    const char *within = dotted;
    for (const char *dot = dotted; (dot = strchr(dot, '.')); dot++) {
        const char *end = dot + 1 + strspn(dot + 1, "0123456789");
        // In "embeddings.0.weight" the number is the layer itself, and not a block around it.
        if (end > dot + 1 && *end == '.' && strchr(end + 1, '.')) within = end;
    }
    return within;
}
