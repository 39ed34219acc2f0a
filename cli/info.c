/** wick info */
#include "commands.h"

#include <stdio.h>

wk_exit wk_run_info(wk_command *command, char **words) {
    if (*words) {
        wk_complain(command->c, WK_EARGUMENT, "info takes no arguments, but got '%s'", *words);
        return WK_EXIT_USAGE;
    }

    printf("version          %s\n", wk_version());
    printf("instruction set  %s\n", wk_isa());
    printf("available sets  ");
    for (size_t i = 0; wk_isa_at(i); i++) printf(" %s", wk_isa_at(i));
    printf("\nthreads          %d\n", (int)wk_threads(command->c));
    printf("devices         ");
    for (size_t i = 0; wk_device_at(i) != WK_NO_DEVICE; i++)
        printf(" %s", wk_device_name(wk_device_at(i)));
    printf("\n");
    return WK_EXIT_SUCCESS;
}
