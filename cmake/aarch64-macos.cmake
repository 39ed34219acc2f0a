# Cross-compiles for macOS on Arm with Zig. The environment variable ZIG is the path of `zig`.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER $ENV{ZIG} cc -target aarch64-macos)
set(CMAKE_C_ARCHIVE_CREATE "$ENV{ZIG} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_C_COMPILER_LAUNCHER "") # Zig has a cache of its own
set(CMAKE_INSTALL_NAME_TOOL true) # nothing is installed
