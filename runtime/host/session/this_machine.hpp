// Answers the questions of interpreted handlers, with staprun as the current task.
#pragma once

#include <random>

#include "runtime/host/interpreter/interpreter.hpp"
#include "runtime/host/stacks/stacks.hpp"

namespace spile::host {

// Seconds east of UTC.
std::int64_t timezone_offset();

class ThisMachine final : public Machine {
 public:
  // Without a kernel side, reads of kernel memory fault, and ids are those of staprun's pid namespace.
  ThisMachine(KernelSide* kernel, Stacks& stacks, std::int64_t target);

  std::int64_t context(ir::Context which) override;
  std::string task_name() override;
  std::uint64_t relocate(const ir::Address& address) override;
  bool read(ir::Space space, std::uint64_t address, std::span<std::byte> into) override;
  std::optional<std::string> read_string(ir::Space space, std::uint64_t address,
                                         std::size_t most_bytes) override;
  Value ask_about_stacks(const ir::Instruction& query, std::span<const Value> arguments) override {
    return stacks_.answer(query, arguments);
  }

 private:
  KernelSide* kernel_;
  Stacks& stacks_;
  std::int64_t target_;
  std::int64_t pid_tgid_;
  std::mt19937 random_{std::random_device()()};
};

}  // namespace spile::host
