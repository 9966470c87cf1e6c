#include "compiler/lifting/kernel_symbols.hpp"

#include <fmt/core.h>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/lifting/refusal.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

std::optional<std::int64_t> find_member(const debuginfo::CType& type, std::string_view name) {
  for (const debuginfo::Member& member : type.stripped().body().members) {
    const auto start = static_cast<std::int64_t>(member.bit_offset / byte_bits);
    if (member.name == name) return start;
    if (!member.name.empty() || !member.type->stripped().is_record()) continue;
    if (const std::optional<std::int64_t> inner = find_member(*member.type, name)) return start + *inner;
  }
  return std::nullopt;
}

// Without the kernel's symbols, staprun can still look a name up in /proc/kallsyms, if it is sure to be
// there.
bool is_sure_to_be_listed(debuginfo::Kernel& kernel, std::string_view name) {
  if (kernel.image().has_btf() && kernel.image().prototype(name)) return true;
  return kernel.config().contains("CONFIG_KALLSYMS_ALL") &&
         contains(read_file_or_empty(kernel.build_tree() + "/Module.symvers"),
                  fmt::format("\t{}\tvmlinux\t", name));
}

}  // namespace

Number KernelSymbols::address_of(Code& code, std::string_view name) const {
  const auto at_run_time = [&](const ir::Address& address) {
    return code.number(ir::Op::address, {}, code.tables().address(address));
  };
  debuginfo::Binary& image = kernel_.image();
  const std::vector<Symbol> found = image.find_symbols(name);
  for (const Symbol& symbol : found) {
    if (!symbol.is_global && found.size() > 1) continue;
    // Where per-CPU variables are linked at 0, they are not moved with the kernel.
    const std::optional<ir::Address> address = image.relocatable(symbol.address);
    return address ? at_run_time(*address) : Number(static_cast<std::int64_t>(symbol.address));
  }
  if (found.empty() && is_sure_to_be_listed(kernel_, name)) return at_run_time({"kernel", std::string(name)});
  refuse(fmt::format("names {}, and stap cannot place that in the kernel's image", name));
}

std::int64_t KernelSymbols::member_offset(const std::string& type, std::string_view member) const {
  const debuginfo::CType* whole = kernel_.image().find_type(type);
  const std::optional<std::int64_t> offset = whole != nullptr ? find_member(*whole, member) : std::nullopt;
  if (!offset) refuse(fmt::format("needs the member {} of the kernel's {}", member, type));
  return *offset;
}

}  // namespace spile::lifting
