#include "compiler/syscalls/numbers.hpp"

namespace spile::syscalls {
namespace {

// Calls that the build machine's headers may be too old to have. Both conventions number them alike.
NumberTable with_recent_calls(NumberTable table) {
  table.insert({{"cachestat", 451},
                {"fchmodat2", 452},
                {"map_shadow_stack", 453},
                {"futex_wake", 454},
                {"futex_wait", 455},
                {"futex_requeue", 456},
                {"statmount", 457},
                {"listmount", 458},
                {"lsm_get_self_attr", 459},
                {"lsm_set_self_attr", 460},
                {"lsm_list_modules", 461},
                {"mseal", 462}});
  return table;
}

}  // namespace

const NumberTable& numbers(bool is_32_bit) {
  static const NumberTable native = with_recent_calls({
#include "numbers_64.inc"
      {"uretprobe", 335},
  });
  static const NumberTable compatible = with_recent_calls({
#include "numbers_32.inc"
  });
  return is_32_bit ? compatible : native;
}

}  // namespace spile::syscalls
