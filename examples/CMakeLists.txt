add_executable(wick-first-run first_run.c)
target_link_libraries(wick-first-run PRIVATE wick::static)
