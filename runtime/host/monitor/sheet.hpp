// A table of --monitor, which the user can sort and scroll.
#pragma once

#include <string>
#include <vector>

#include "runtime/host/value.hpp"

namespace spile::host {

// Text from traced programs must not steer the terminal, so all but printable ASCII becomes an escape.
std::string harmless(std::string_view text);

struct Sheet {
  std::vector<std::string> titles;
  std::vector<std::vector<Value>> rows;
  std::size_t sort_column = 0, first_row = 0;
  bool descends = true;

  void sort_by_next_column();
  // The titles, and then up to `count` rows, with the columns lined up.
  std::vector<std::string> lines(std::size_t count);
};

}  // namespace spile::host
