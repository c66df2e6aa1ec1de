# For macOS 14 and later on Apple's processors, from any system.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
# zig ignores -bundle. Python loads a dynamic library just as well.
set(CMAKE_MODULE_LINKER_FLAGS_INIT -shared)
# The linker strips. The building machine's own tool may not know the format.
set(CMAKE_STRIP "" CACHE FILEPATH "")
set(zig_target aarch64-macos.14.0)
include(${CMAKE_CURRENT_LIST_DIR}/zig.cmake)
