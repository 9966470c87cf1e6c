// Writes the few BPF instructions that depend on the running kernel, since staprun has no compiler.
#pragma once

#include <bpf/bpf.h>

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/host/bpf/programs.hpp"

namespace spile::host {

class Assembler {
 public:
  enum Register : std::uint8_t { result, first, second, third, fourth, context = 6, saved, frame = 10 };

  void append(const std::vector<bpf_insn>& more) {
    instructions_.insert(instructions_.end(), more.begin(), more.end());
  }
  void move(Register to, Register from) { add(BPF_ALU64 | BPF_MOV | BPF_X, to, from); }
  void add_register(Register to, Register from) { add(BPF_ALU64 | BPF_ADD | BPF_X, to, from); }
  void compute(int operation, Register on, std::int32_t with) {
    add(BPF_ALU64 | operation | BPF_K, on, 0, 0, with);
  }
  // The verifier takes any result of a change of byte order for a number, and this one changes nothing.
  void forget_type(Register pointer) { add(BPF_ALU | BPF_END | BPF_TO_LE, pointer, 0, 0, 64); }
  void load(int size, Register to, Register base, int offset) {
    add(BPF_LDX | BPF_MEM | size, to, base, offset);
  }
  void store(int size, Register base, int offset, Register value) {
    add(BPF_STX | BPF_MEM | size, base, value, offset);
  }
  void skip_if(int test, Register left, std::int32_t right, int instructions) {
    add(BPF_JMP | test | BPF_K, left, 0, instructions, right);
  }
  template <typename Body>
  void only_if(int test, Register left, std::int32_t right, const Body& body) {
    const std::size_t jump = instructions_.size();
    skip_if(test == BPF_JGT ? BPF_JLE : test == BPF_JEQ ? BPF_JNE : BPF_JEQ, left, right, 0);
    body();
    instructions_[jump].off = static_cast<std::int16_t>(instructions_.size() - jump - 1);
  }
  void call(bpf_func_id helper) { add(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }
  void call_kernel_function(std::uint32_t btf_id) {
    add(BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, static_cast<std::int32_t>(btf_id));
  }
  // With BPF_FETCH, `amount` gets the old value.
  void add_atomically(Register address, Register amount, int flags = 0) {
    add(BPF_STX | BPF_ATOMIC | BPF_DW, address, amount, 0, BPF_ADD | flags);
  }
  void point_at_stack(Register to, int offset) {
    move(to, frame);
    compute(BPF_ADD, to, offset);
  }
  // Puts its value in `result`.
  void read_variable_of_cpu(int size, std::uint32_t btf_id) {
    add(BPF_LD | BPF_DW, first, BPF_PSEUDO_BTF_ID, 0, static_cast<std::int32_t>(btf_id));
    add(0, 0, 0);
    call(BPF_FUNC_this_cpu_ptr);
    load(size, result, result, 0);
  }
  void load_map(Register to, int map) {
    add(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    add(0, 0, 0);
  }
  // For a map from make_value_map().
  void point_into_map(Register to, int map, std::int32_t offset) {
    add(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_VALUE, 0, map);
    add(0, 0, 0, 0, offset);
  }
  void leave() {
    compute(BPF_MOV, result, 0);
    leave_with_result();
  }
  void leave_with_result() { add(BPF_JMP | BPF_EXIT, 0, 0); }
  void leave_unless_result_is(std::uint64_t number) {
    add(BPF_LD | BPF_DW, first, 0, 0, static_cast<std::int32_t>(number));
    add(0, 0, 0, 0, static_cast<std::int32_t>(number >> 32));
    leave_unless_equal(result, first);
  }
  void leave_unless_equal(Register left, Register right) {
    add(BPF_JMP | BPF_JEQ | BPF_X, left, right, 2);
    leave();
  }
  // Replaces the kernel address in `result` with the word that is `offset` bytes on, or with 0.
  void read_word(std::int32_t offset) {
    move(third, result);
    compute(BPF_ADD, third, offset);
    point_at_stack(first, -8);
    compute(BPF_MOV, second, 8);
    call(BPF_FUNC_probe_read_kernel);
    add(BPF_LDX | BPF_MEM | BPF_DW, result, frame, -8);
  }
  // Replaces the key in `result` with a pointer to its value, or leaves the program.
  void look_up(int map) {
    store(BPF_DW, frame, -8, result);
    load_map(first, map);
    point_at_stack(second, -8);
    call(BPF_FUNC_map_lookup_elem);
    skip_if(BPF_JNE, result, 0, 2);
    leave();
  }

  [[nodiscard]] const std::vector<bpf_insn>& instructions() const { return instructions_; }

  // `hook` gives the program's type and what it attaches to.
  [[nodiscard]] Descriptor load_program(const char* name, const LoadRequest& hook) const {
    bpf_prog_load_opts options{.sz = sizeof options};
    options.expected_attach_type = static_cast<bpf_attach_type>(hook.attach_type);
    options.attach_btf_id = hook.attach_btf_id;
    return Descriptor(check_bpf(bpf_prog_load(static_cast<bpf_prog_type>(hook.program_type), name, "GPL",
                                              instructions_.data(), instructions_.size(), &options),
                                std::string("cannot load the BPF program ") + name));
  }

 private:
  void add(int opcode, int to, int from, int offset = 0, std::int32_t constant = 0) {
    instructions_.push_back(
        {std::uint8_t(opcode), std::uint8_t(to), std::uint8_t(from), std::int16_t(offset), constant});
  }

  std::vector<bpf_insn> instructions_;
};

inline bool calls_helper(const bpf_insn& instruction, bpf_func_id helper) {
  return instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == 0 &&
         instruction.imm == static_cast<int>(helper);
}

inline Descriptor make_map(bpf_map_type type, std::size_t key_size, std::size_t value_size,
                           std::size_t entries) {
  return Descriptor(check_bpf(bpf_map_create(type, "spile_table", key_size, value_size, entries, nullptr),
                              "cannot make a table in the kernel"));
}

// One value that staprun can map. With BPF_F_INNER_MAP, the kernel leaves a lookup a call. See at() in
// runtime/bpf/port.h.
inline Descriptor make_value_map(const char* name, std::size_t size, std::uint32_t flags = 0) {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE | flags};
  return Descriptor(check_bpf(bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(__u32), size, 1, &options),
                              "cannot allocate the script's memory in the kernel"));
}

inline bpf_prog_info program_information(int program) {
  bpf_prog_info information{};
  std::uint32_t size = sizeof information;
  check_bpf(bpf_obj_get_info_by_fd(program, &information, &size), "cannot ask about a BPF program");
  return information;
}

}  // namespace spile::host
