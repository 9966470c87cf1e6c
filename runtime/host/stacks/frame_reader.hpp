// Reads the numbers of call frame information.
#pragma once

#include <dwarf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

namespace spile::host {

// Throws std::out_of_range at the end of its bytes.
class FrameReader {
 public:
  FrameReader(std::string_view bytes, std::uint64_t address) : bytes_(bytes), address_(address) {}

  [[nodiscard]] bool at_end() const { return bytes_.empty(); }
  [[nodiscard]] std::uint64_t address() const { return address_; }
  [[nodiscard]] std::string_view rest() const { return bytes_; }

  FrameReader part(std::uint64_t size) {
    if (size > bytes_.size()) throw std::out_of_range("call frame information");
    const FrameReader taken(bytes_.substr(0, size), address_);
    bytes_.remove_prefix(size);
    address_ += size;
    return taken;
  }

  template <typename Number>
  Number fixed() {
    Number number = 0;
    std::memcpy(&number, part(sizeof number).bytes_.data(), sizeof number);
    return number;
  }

  std::uint8_t byte() { return fixed<std::uint8_t>(); }

  std::uint64_t leb(bool is_signed = false) {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift = std::min(shift + 7, 63U)) {
      const std::uint64_t next = byte();
      number |= (next & 0x7f) << shift;
      if (next >= 0x80) continue;
      return is_signed && next >= 0x40 && shift < 57 ? number | UINT64_MAX << (shift + 7) : number;
    }
  }

  std::uint64_t pointer(std::uint8_t encoding) {
    const std::uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address_ : 0;
    switch (encoding & 0xf) {
      case DW_EH_PE_uleb128: return base + leb();
      case DW_EH_PE_sleb128: return base + leb(true);
      case DW_EH_PE_udata2: return base + fixed<std::uint16_t>();
      case DW_EH_PE_sdata2: return base + fixed<std::int16_t>();
      case DW_EH_PE_udata4: return base + fixed<std::uint32_t>();
      case DW_EH_PE_sdata4: return base + fixed<std::int32_t>();
      default: return base + fixed<std::uint64_t>();
    }
  }

 private:
  std::string_view bytes_;
  std::uint64_t address_;
};

}  // namespace spile::host
