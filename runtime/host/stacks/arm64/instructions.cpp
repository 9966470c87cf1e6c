// What staprun must find in machine code.
#include "platform/bundle/arch.h"
#include "runtime/host/stacks/call_frames.hpp"
#include "runtime/host/stacks/runtimes.hpp"

namespace spile::host {

// An entry of the PLT has no frame. The vDSO has the code to which a signal's handler returns.
std::vector<RuleRow> undescribed_frames(const ElfFile& file) {
  if (const ElfFile::Header* plt = file.find(".plt"))
    return {{plt->address, SPILE_RULE_SP}, {plt->address + file.contents(plt).size(), SPILE_RULE_NONE}};
  constexpr std::size_t instruction = 4, largest_vdso = 64 << 10;
  constexpr std::string_view return_from_signal{"\x68\x11\x80\xd2\x01\x00\x00\xd4", 2 * instruction};
  const ElfFile::Header* text = file.find(".text");
  const std::string_view code = file.contents(text);
  const std::size_t at = code.size() <= largest_vdso ? code.find(return_from_signal) : std::string_view::npos;
  if (at == std::string_view::npos) return {};
  // A return address is looked up by the byte before it.
  return {{text->address + at - instruction, SPILE_RULE_SIGNAL},
          {text->address + at + 3 * instruction, SPILE_RULE_NONE}};
}

void store_constants(LoadedImage& /*image*/, std::uint64_t /*first*/, std::uint64_t /*end*/) {
  throw UnknownRuntime{"HotSpot on arm64"};
}

}  // namespace spile::host
