#include "platform/arch/arch.hpp"

#include <fmt/core.h>

#include <elf.h>
#include <stdexcept>

#include "platform/arch/arm64/arm64.hpp"
#include "platform/arch/x86_64/x86_64.hpp"
#include "platform/base/text.hpp"

namespace spile {

std::span<const Arch* const> Arch::all() {
  static constexpr std::array supported{&x86_64::arch, &arm64::arch};
  return supported;
}

const Arch& Arch::named(std::string_view name) {
  std::string names;
  for (const Arch* arch : all()) {
    for (const char* each : {arch->name, arch->machine, arch->debian_name, arch->kernel.source_folder})
      if (name == each) return *arch;
    names += fmt::format("{}{}", names.empty() ? "" : " or ", arch->name);
  }
  throw std::runtime_error(fmt::format("only {} is supported, not '{}'", names, name));
}

const Arch& Arch::of_this_machine() { return named(SPILE_MACHINE); }

const Arch& Arch::of_release(std::string_view release, const Arch& otherwise) {
  for (const Arch* arch : all()) {
    if (contains(release, fmt::format("-{}", arch->debian_name)) ||
        contains(release, fmt::format(".{}", arch->machine)))
      return *arch;
  }
  return otherwise;  // NOLINT(bugprone-return-const-ref-from-parameter): every Arch is static
}

const Arch* Arch::of_elf(std::uint16_t machine) {
  if (machine == EM_NONE) return nullptr;
  for (const Arch* arch : all()) {
    if (machine == arch->native.elf_machine || machine == arch->compat.elf_machine) return arch;
  }
  return nullptr;
}

}  // namespace spile
