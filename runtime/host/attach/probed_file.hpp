// The program or library that a site names.
#pragma once

#include "platform/base/descriptor.hpp"
#include "platform/bundle/bundle.hpp"
#include "platform/system/cgroups.hpp"
#include "platform/system/elf_file.hpp"

namespace spile::host {

// In another build, a breakpoint could land inside an instruction and corrupt it. This throws then.
Descriptor open_probed_file(const abi::UserCodeEvent& code);

// A breakpoint belongs to one file, and a container has its own copy of a program. This points each site at
// that copy, so that a bundle which was compiled elsewhere fires there.
void use_files_of_cgroup(const Cgroup& cgroup, abi::Bundle& bundle);

// Whether an earlier writable mapping holds the semaphore's page of the file too, as lld arranges in a small
// program. In a process that starts later, the kernel then raises the copy in that one.
bool is_semaphore_misplaced(const ElfFile& file, std::uint64_t semaphore);
inline constexpr const char* misplaced_semaphore_warning =
    "it fires only in processes that are running already, since the file is linked so that the kernel raises "
    "the wrong copy of the marker's semaphore";

// Of the sites at one place, those of a lower rank must run first. A function whose first instruction returns
// is entered before it is left, and a tail callee returns before its caller.
inline unsigned rank_at_one_place(const abi::UserCodeEvent& code) {
  return code.before_return + code.tail_calls;
}

}  // namespace spile::host
