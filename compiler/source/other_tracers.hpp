// What to write in place of the words of bpftrace and DTrace.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/source/diagnostics.hpp"

namespace spile::source {

// Each gives one note, or none if the text is not theirs.
std::vector<Note> advice_for_word(std::string_view word);
// `text` starts with a probe's description, such as "kprobe:vfs_read".
std::vector<Note> advice_for_probe(std::string_view text);

}  // namespace spile::source
