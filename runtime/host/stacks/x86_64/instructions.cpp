// What staprun must find in machine code.
#include <cstring>

#include "runtime/host/stacks/call_frames.hpp"
#include "runtime/host/stacks/runtimes.hpp"

namespace spile::host {

std::vector<RuleRow> undescribed_frames(const ElfFile& /*file*/) { return {}; }

// The instruction is `movq $VALUE, DISTANCE(%rip)`.
void store_constants(LoadedImage& image, std::uint64_t first, std::uint64_t end) {
  constexpr std::string_view opcode = "\x48\xc7\x05";
  struct {
    std::int32_t distance, value;
  } operands{};
  constexpr std::size_t size = opcode.size() + sizeof operands;
  const ElfFile::Header* text = image.file().find(".text");
  const std::string_view code = image.file().contents(text);
  for (std::size_t at = code.find(opcode); at < code.size() && at + size <= code.size();
       at = code.find(opcode, at + 1)) {
    std::memcpy(&operands, &code[at + opcode.size()], sizeof operands);
    const std::uint64_t target = text->address + at + size + operands.distance;
    if (target >= first && target < end) image.store(target, operands.value);
  }
}

}  // namespace spile::host
