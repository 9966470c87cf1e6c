// Steps through objects in the traced code and reads them. Its functions throw target::Error.
#pragma once

#include <functional>
#include <optional>

#include "compiler/target/access.hpp"

namespace spile::target {

// `bit_offset` bits into memory at `address`, or else into what `location` describes.
struct Object {
  const debuginfo::CType* type = nullptr;
  ir::Space space = ir::Space::kernel;
  std::optional<ir::Operand> address;
  debuginfo::ValuePlace location;
  debuginfo::Binary* binary = nullptr;  // to which the addresses in `location` belong
  std::int64_t bit_offset = 0;
  std::uint32_t bit_size = 0;  // of a bit-field
  std::string name;            // of the variable, for messages
};

class Walker {
 public:
  Walker(const Context& context, ir::Builder& builder) : context_(context), builder_(builder) {}

  [[nodiscard]] ir::Builder& builder() const { return builder_; }
  [[nodiscard]] bool has_read_memory() const { return has_read_memory_; }

  Object member(Object object, const std::string& name);  // through any pointers
  Object field(Object record, const debuginfo::Member& member);
  Object element(Object object, ir::Operand index);    // of an array, or of what a pointer points to
  Object neighbour(Object object, ir::Operand index);  // as if it began an array
  Object dereference(const Object& pointer);
  Object without_reference(Object object);

  ir::Operand value(const Object& object);  // a floating-point number gives the bits of a double
  ir::Operand address(const Object& object);
  ir::Operand string_at(const Object& first, ir::Operand most_bytes);
  void assign(const Object& object, ir::Operand value);

 private:
  void assign_in_memory(ir::Operand address, ir::Space space, std::int64_t offset, std::uint32_t count,
                        ir::Operand value);
  ir::Operand bits(const Object& object, std::uint32_t count);
  ir::Operand piece_bits(const Object& object, const debuginfo::Piece& piece, std::uint64_t offset,
                         std::uint32_t count);
  ir::Operand memory_bits(ir::Operand address, ir::Space space, std::int64_t offset, std::uint32_t count);
  ir::Operand load(ir::Operand address, ir::Space space, unsigned size);
  ir::Operand evaluate(const debuginfo::Formula& expression, const Object& object);
  ir::Operand run_time_address(debuginfo::Address address, const Object& object);
  ir::Operand widened_float(ir::Operand single);
  ir::Operand with(ir::Op op, ir::Operand left, std::int64_t right);

  const Context& context_;
  ir::Builder& builder_;
  bool has_read_memory_ = false;
};

// Appends the members that lead from a record to the one that has this name, if there is one.
bool find_member(const debuginfo::CType& record, const std::string& name,
                 std::vector<const debuginfo::Member*>& path);

// Runs `attempt`, and `recover` in its place if that code faults.
void emit_try(ir::Builder& builder, const std::function<void()>& attempt,
              const std::function<void()>& recover);
void emit_if(ir::Builder& builder, ir::Operand condition, const std::function<void()>& then,
             const std::function<void()>& otherwise = {});
void emit_while(ir::Builder& builder, const std::function<ir::Operand()>& condition,
                const std::function<void()>& body);
void emit_raise(ir::Builder& builder, const std::string& message);

// All of `names`, those most like `wanted` first.
std::vector<std::string> nearest_first(const std::string& wanted, std::vector<std::string> names);

// pretty.cpp: SystemTap's text for `$x$` and `$x$$`, and for `$$vars` and its kin with any suffix.
ir::Operand emit_pretty(Walker& walker, const Object& object, bool is_deep);
ir::Operand emit_listing(Walker& walker, const std::vector<Object>& variables, Access::Want want);

// process.cpp: how far the current process has moved a binary, and where its thread-local block is.
ir::Operand emit_load_bias(const Context& context, debuginfo::Binary& binary, ir::Builder& builder);
ir::Operand emit_thread_local_block(const Context& context, debuginfo::Binary& binary, ir::Builder& builder);

}  // namespace spile::target
