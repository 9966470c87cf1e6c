// Reads and writes of memory.
//
// The C's own variables have real addresses, so any pointer can be read through as the kernel's are. A write
// is lifted only if every origin of its pointer is such a variable, and it is checked against those.
#pragma once

#include "compiler/lifting/piece.hpp"

namespace spile::lifting {

inline constexpr std::string_view overrun_message = "embedded C overran a variable";

// The probe's registers lie at the start of the frame, where no piece has a variable.
inline constexpr Object saved_registers{.size = ir::register_count * word_bytes, .is_writable = false};

// Where the C may write, and how many bytes there are from there to the end of the variable.
struct Destination {
  Number address, space;
};

struct Memory : Piece {
  // The variable whose address this value is, if there is one.
  [[nodiscard]] std::optional<Object> object_of(LLVMValueRef value) const;
  // Gives the same object for the same key.
  [[nodiscard]] Object local(LLVMValueRef key, std::uint64_t size,
                             std::uint64_t alignment = word_bytes) const;
  [[nodiscard]] Number address_of(const Object& object) const;
  // Whether the pointer is sure to come from one of the C's own variables.
  [[nodiscard]] bool is_own(LLVMValueRef pointer) const;

  [[nodiscard]] Destination destination(LLVMValueRef pointer) const;
  // The pointer's value, once it is known to have room for this many bytes.
  [[nodiscard]] Number room_for(LLVMValueRef pointer, Number bytes) const;

  [[nodiscard]] Number load(LLVMValueRef pointer, unsigned bits) const;
  void store(LLVMValueRef pointer, LLVMValueRef value) const;
  // `kind` is "memcpy", "memmove" or "memset".
  void transfer(std::string_view kind, LLVMValueRef call) const;
  void copy(Number to, Number from, Number count, ir::Space space = ir::Space::either) const;
  // With its NUL. There must be room for MAXSTRINGLEN bytes.
  void store_string(Number to, ir::Operand string) const;

 private:
  struct Origins {
    std::vector<Object> objects;
    bool may_be_null = false;  // or an error code
    bool may_be_foreign = false;
  };
  [[nodiscard]] Origins origins_of(LLVMValueRef pointer) const;
  [[nodiscard]] Number space_at(LLVMValueRef pointer, Number address, const Origins& origins) const;
  void move(Number to, Number from, Number count) const;
};

}  // namespace spile::lifting
