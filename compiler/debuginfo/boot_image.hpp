// What the kernel inside a boot image tells of itself.
#pragma once

#include <string>
#include <string_view>

namespace spile::debuginfo {

struct VmlinuxFacts {
  std::string build_id, btf;
};

// `bytes` may be compressed, and are an ELF file or a bare copy of the kernel's memory. Throws
// std::runtime_error.
VmlinuxFacts read_vmlinux(const std::string& path, std::string_view bytes);

}  // namespace spile::debuginfo
