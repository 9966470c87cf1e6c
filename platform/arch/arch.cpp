#include "platform/arch/arch.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "platform/arch/x86_64/x86_64.hpp"

namespace spile {

std::span<const Arch* const> Arch::all() {
  static constexpr std::array supported{&x86_64::arch};
  return supported;
}

const Arch& Arch::named(std::string_view name) {
  std::string names;
  for (const Arch* arch : all()) {
    if (name == arch->name || name == arch->kernel.source_folder) return *arch;
    names += fmt::format("{}{}", names.empty() ? "" : " or ", arch->name);
  }
  throw std::runtime_error(fmt::format("only {} is supported, not '{}'", names, name));
}

const Arch& Arch::of_this_machine() { return named(SPILE_MACHINE); }

const Arch* Arch::of_elf(std::uint16_t machine) {
  for (const Arch* arch : all()) {
    if (machine == arch->native.elf_machine || machine == arch->compat.elf_machine) return arch;
  }
  return nullptr;
}

}  // namespace spile
