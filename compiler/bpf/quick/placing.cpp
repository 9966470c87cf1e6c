// Gives each value a register or a word of the stack, in one pass over the steps.
#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/bpf/quick/steps.hpp"

namespace spile::bpf::quick {
namespace {

constexpr Place first_register = 3, first_kept_register = 6, last_register = 9;
// The library's frames leave little of the 512 bytes of stack.
constexpr Place lowest_place = -96;

struct Life {
  std::size_t first = SIZE_MAX, last = 0;
  std::size_t uses = 0;
  bool outlasts_call = false;
};

std::vector<Life> lives_of(const Function& function) {
  std::vector<Life> lives(function.value_count);
  std::size_t last_call = 0;
  for (std::size_t index = 0; index < function.steps.size(); ++index) {
    const Step& step = function.steps[index];
    for (const Operand& operand : step.operands) {
      if (operand.base != Operand::Base::value) continue;
      Life& life = lives[operand.value];
      life.last = index;
      life.outlasts_call |= last_call > life.first;
      ++life.uses;
    }
    if (step.kind == Step::Kind::call) last_call = index;
    if (step.result != no_value) lives[step.result].first = std::min(lives[step.result].first, index);
  }
  return lives;
}

class Placer {
 public:
  explicit Placer(const Function& function) : lives_(lives_of(function)), places_(lives_.size(), unused) {}

  std::vector<Place> run() {
    std::vector<ValueId> order(lives_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](ValueId value) { return lives_[value].first; });
    const auto busiest = std::ranges::max_element(lives_, {}, &Life::uses);
    for (const ValueId value : order) {
      if (lives_[value].uses != 0) place(value, static_cast<ValueId>(busiest - lives_.begin()));
    }
    return std::move(places_);
  }

 private:
  [[nodiscard]] bool is_free(Place place, ValueId value) const {
    const auto holder = holders_.find(place);
    return holder == holders_.end() || lives_[holder->second].last <= lives_[value].first;
  }

  // The value that lasts longest goes to the stack. So one that has just been compared with a bound keeps its
  // register, and with it what the verifier has learnt. The busiest value is the pointer to the slot.
  void place(ValueId value, ValueId busiest) {
    Place taken = unused;
    std::size_t furthest = value == busiest ? 0 : lives_[value].last;
    for (Place each = lives_[value].outlasts_call ? first_kept_register : first_register;
         each <= last_register; ++each) {
      if (is_free(each, value)) return give(each, value);
      if (const ValueId holder = holders_.at(each); holder != busiest && lives_[holder].last > furthest) {
        furthest = lives_[holder].last;
        taken = each;
      }
    }
    spill(taken != unused ? holders_.at(taken) : value);
    if (taken != unused) give(taken, value);
  }

  void spill(ValueId value) {
    for (Place each = 2 * stack_word; each >= lowest_place; each += stack_word) {
      if (is_free(each, value)) return give(each, value);
    }
    throw Unsupported();
  }

  void give(Place place, ValueId value) {
    holders_[place] = value;
    places_[value] = place;
  }

  std::vector<Life> lives_;
  std::vector<Place> places_;
  std::map<Place, ValueId> holders_;  // the last of each
};

}  // namespace

std::vector<Place> place_values(const Function& function) { return Placer(function).run(); }

}  // namespace spile::bpf::quick
