// Lays out the constants and the static variables of a script's C, as the code comes to use them.
#pragma once

#include <map>
#include <string>

#include "compiler/lifting/bitcode.hpp"

namespace spile::lifting {

// A variable or a constant of the script's own C.
struct Object {
  bool is_static = false;  // it lies in Program::c_data, and not in the frame
  std::uint64_t offset = 0, size = 0;
  bool is_writable = true;
  bool operator==(const Object&) const = default;
};

class StaticData {
 public:
  // A word whose first value is an address, which is known only once the script runs.
  struct Pointer {
    std::uint64_t offset;
    LLVMValueRef value;
  };

  StaticData(const Bitcode& bitcode, std::string& bytes) : bitcode_(bitcode), bytes_(bytes) {}

  Object object_of(LLVMValueRef variable);
  Object text(const std::string& characters);
  Object reserve(std::uint64_t size, std::uint64_t alignment);

  std::vector<Pointer> pointers;

 private:
  void write(LLVMValueRef constant, std::uint64_t offset);

  const Bitcode& bitcode_;
  std::string& bytes_;
  std::map<LLVMValueRef, Object> variables_;
  std::map<std::string, Object> texts_;
};

// Where the next object goes in an area that now ends at `end`, and that starts on a cache line.
std::uint64_t aligned_place(std::uint64_t end, std::uint64_t alignment);

}  // namespace spile::lifting
