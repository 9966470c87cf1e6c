// Builds a script's C into a module, with the kernel's own build system.
//
// kbuild takes seconds to start. So it runs once for each kernel, on an empty script, and what it leaves is
// cached: the runtime's objects, and its record of each command. A script repeats only the commands that
// depend on its own code.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>
#include "platform/arch/arch.hpp"

namespace spile::module {

struct BuildOptions {
  const Arch* arch = nullptr;
  std::string release, build_tree;
  std::vector<std::string> make_arguments;  // of -B
  std::string folder;                       // empty, and the caller's to remove
  bool uses_cached_module = true;
  std::string how_to_get_headers;
};

struct Built {
  std::string code;
  std::string warnings;  // of the C compiler
};

// The script's C is wrong. what() is all that the C compiler said.
class CompileError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws CompileError, or std::runtime_error with the cause and the remedy.
Built build_module(const std::string& source, const BuildOptions& options);

struct SigningKey {
  std::string private_key, certificate;  // paths
};
std::string sign_module(const std::string& code, const SigningKey& key, const BuildOptions& options);

}  // namespace spile::module
