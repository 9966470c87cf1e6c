// staprun's end of platform/bundle/stacks.h: it writes the tables that handlers read, and empties their
// queue.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "platform/bundle/languages.h"
#include "runtime/host/kernel/arena.hpp"
#include "runtime/host/stacks/symbols.hpp"

namespace spile::host {

class SharedTables {
 public:
  // Before anything else is allocated in the arena.
  SharedTables(Arena& arena, std::uint32_t most_frames);
  void open_for_users(const spile_kernel_layout& layout);
  void open_for_languages(std::uint32_t task_thread_pointer);

  [[nodiscard]] spile_stacks& state() const { return state_; }
  [[nodiscard]] spile_wider_stacks& wider_state() const {
    return arena_.at<spile_wider_stacks>(arena_.header().stacks);
  }
  [[nodiscard]] spile_languages& languages() const;
  [[nodiscard]] std::uint64_t bytes_used() const { return bytes_used_; }

  // These give a table. The ranges are in order.
  spile_word add_ranges(std::vector<spile_range> ranges);
  spile_word add_labels(const Symbols& symbols, std::uint64_t window = 0);
  [[nodiscard]] spile_word look_up(spile_word table, spile_word key) const;

  // Gives its ref.
  spile_word add_file(spile_file_tables file, std::string_view path,
                      const std::optional<spile_runtime>& runtime = {});
  // Handlers then find it, unless there are too many files.
  void publish(spile_word identity, spile_word file);

  // The function of a frame of Python or Java, owned by its file.
  [[nodiscard]] std::optional<Label> function_of(spile_word frame) const;
  // How many of the process's stacks were taken before it was known whether it has a runtime.
  [[nodiscard]] std::uint64_t unsure_stacks(std::uint64_t process) const;

  // Every notice that a handler has begun, with its first word.
  std::vector<std::string> take_notices();

 private:
  spile_word allocate(std::size_t bytes);
  spile_word add_label(spile_label label, std::string_view text);
  spile_word add_owner(std::string_view path);

  Arena& arena_;
  spile_stacks& state_;
  spile_word free_ = 0, free_end_ = 0;
  std::uint64_t bytes_used_ = 0;
};

}  // namespace spile::host
