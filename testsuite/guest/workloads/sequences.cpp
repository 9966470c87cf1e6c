// Passes the same values as sequences.rs and sequences.go.
#include <string>
#include <string_view>
#include <vector>

struct Order {
  std::string owner;
  std::vector<int> sizes;
};

__attribute__((noinline)) size_t take(std::string_view name, const std::vector<std::string>& words,
                                      Order* order) {
  return name.size() + words.size() + order->sizes.size();
}

int main() {
  Order order{"an owner whose name is not short", {}};
  for (int size = 0; size < 20; size++) order.sizes.push_back(-size);
  return take(std::string_view("first and more").substr(0, 5), {"a\"b", ""}, &order) == 0 ? 1 : 0;
}
