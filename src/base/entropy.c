#include "base/entropy.h"

#include <errno.h>
#include <sys/random.h>

int wk_system_entropy(void *bytes, size_t size) { return getentropy(bytes, size) ? errno : 0; }
