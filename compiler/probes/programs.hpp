// Finds the files that `process(...)` and `.library(...)` name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/probes/code.hpp"

namespace spile::probes {

inline constexpr const char* process_patterns = "process{,(string),(number)}{,.library(string)}";

// Real paths; never empty. A script stands for its interpreter.
std::vector<std::string> find_programs(const Request& request);

// Passes only in a process that runs this program.
Guard program_guard(const Request& request, const std::string& path);

// A program or library to probe.
struct UserFile {
  debuginfo::Binary& binary;
  debuginfo::Binary& program;  // that uses it, or itself
  std::string path;            // on the machine that runs the script
  Point prefix;                // how pp() names it
  std::int64_t pid = 0;
  std::optional<Guard> guard;

  // Like `guard`, for a site at which the kernel does not keep other processes out.
  [[nodiscard]] Guard guard_with_process() const;
  // Where a probe for this address goes: there, or a little later where it sees the same.
  [[nodiscard]] debuginfo::Address probed_address(debuginfo::Address address) const;
  // Calls fail() for an address that is not in the file.
  [[nodiscard]] abi::UserCodeEvent event_at(debuginfo::Address address, bool on_return) const;
};

// Never empty.
std::vector<UserFile> find_user_files(const Request& request);

}  // namespace spile::probes
