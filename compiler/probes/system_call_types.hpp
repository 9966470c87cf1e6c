// The C types of the arguments of system calls, which the kernel's wrappers hide in their registers.
#pragma once

#include "compiler/debuginfo/binary.hpp"
#include "compiler/syscalls/calls.hpp"

namespace spile::probes {

const debuginfo::CType& plain_type(syscalls::Kind::Scalar type);

// A pointer where it is known what the parameter points to, with the layout of 64-bit programs.
const debuginfo::CType& parameter_type(debuginfo::Binary& kernel, const syscalls::Call& call,
                                       const syscalls::Parameter& parameter);

}  // namespace spile::probes
