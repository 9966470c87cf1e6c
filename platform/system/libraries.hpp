// Finds a program's libraries as the dynamic loader would.
#pragma once

#include <map>
#include <string>

namespace spile {

// The loader and all that the program needs, directly or not: their paths by the names that they are asked
// for by. All paths are those under `root`, without it. `library_path` is the program's LD_LIBRARY_PATH.
std::map<std::string, std::string> needed_libraries(const std::string& program,
                                                    const std::string& library_path,
                                                    const std::string& root = "");

// The library that "libc" or "libc.so.6" stands for in the loader's folders, likewise. Empty if there is
// none.
std::string find_library(const std::string& name, const std::string& library_path,
                         const std::string& root = "");
// Whether a library's file has such a name.
bool is_library_named(const std::string& path, const std::string& name);

}  // namespace spile
