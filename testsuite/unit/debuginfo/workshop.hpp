// Builds the programs that the tests look into.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "testsuite/unit/catch.hpp"

namespace spile::test {

inline const std::string programs = std::filesystem::absolute("testsuite/unit/debuginfo/programs/");

// A folder for this run, which also holds the cache.
inline const std::string& scratch() {
  static const struct Folder {
    std::string path = std::filesystem::temp_directory_path() / "spile-test-XXXXXX";
    Folder() {
      if (mkdtemp(path.data()) == nullptr) std::abort();
      setenv("SYSTEMTAP_DIR", path.c_str(), 1);
      unsetenv("DEBUGINFOD_URLS");
    }
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path;
}

inline void shell(const std::string& command) {
  INFO(command);
  REQUIRE(std::system(("cd '" + scratch() + "' && " + command).c_str()) == 0);
}

// `compiler` includes its flags.
inline std::string built(const std::string& compiler, const std::string& source = "values.c") {
  static std::map<std::string, std::string> known;
  std::string& path = known[compiler + source];
  if (path.empty()) {
    const std::string name = "program" + std::to_string(known.size());
    shell(compiler + " -g -c '" + programs + source + "' -o " + name + ".o");
    shell(compiler + " -g -Wno-unused-command-line-argument " + name + ".o -o " + name);
    path = scratch() + "/" + name;
  }
  return path;
}

inline int line_marked(const std::string& mark, const std::string& file = "values.c") {
  std::ifstream source(programs + file);
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.ends_with("// line: " + mark)) return number;
  }
  throw std::logic_error("no line is marked " + mark);
}

}  // namespace spile::test
