// What a site's numbers say about its system call. tapset/syscall/sites.stpm names them.
//
//   0     1 for the convention of 32-bit programs
//   1     the condition for the handler to run: 0 none, above 0 this subcall, -1 a result that is not 0
//   2     the bytes in a time_t
//   3     the format of the result, for return_str()
//   4-9   for each parameter: its kind_id() << 16 | the source of the related one << 8 | its own source;
//         0 after the last one
//
// A source holds a register from 1, or 0 for none, in bits 0-2; 0 for the register itself, 1 for a pair or
// 2 + a word of memory in bits 3-5; and in bits 6 and 7, whether it has 32 bits and whether they are signed.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/syscalls/calls.hpp"

namespace spile::syscalls {

inline constexpr std::size_t condition_index = 1;

std::vector<std::int64_t> site_numbers(const Variant& variant, bool on_return);

// Above 0. That of a set of constants is the set's own, and below `first_function_kind`.
std::int64_t kind_id(const Kind& kind);
inline constexpr std::int64_t first_function_kind = 4096;

}  // namespace spile::syscalls
