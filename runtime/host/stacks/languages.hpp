// staprun's part in the frames of Python and Java: see platform/bundle/languages.h.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace spile::host {

// Puts the frames that follow each anchor in place of the native frame that holds it. `starts` says
// where on the stack each of those starts, and where the last one ends.
std::vector<std::uint64_t> merge_frames(std::span<const std::uint64_t> others,
                                        std::span<const std::uint64_t> addresses,
                                        std::span<const std::uint64_t> starts);

// The files whose tables the first hit needs if `program` runs Python or Java, itself or through others.
std::vector<std::string> likely_runtimes(const std::string& program);

// Whether the name of one of the process's files is that of an interpreter or a virtual machine.
bool seems_to_have_runtime(int pid);

}  // namespace spile::host
