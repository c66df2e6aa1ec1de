// What a `catch` sees when the system ends a thread by unwinding its stack.
#pragma once

#include <version>

#ifdef __GLIBCXX__
#include <cxxabi.h>
#endif

namespace strida::platform {

#ifdef __GLIBCXX__
using ThreadExit = abi::__forced_unwind;
#else
// Windows and macOS end a thread where it stands.
struct ThreadExit {};
#endif

}  // namespace strida::platform
