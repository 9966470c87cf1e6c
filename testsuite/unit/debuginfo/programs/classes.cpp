// Members behind base classes, references and the C++ calling convention.
namespace zoo {

struct Named {
  long id = 7;
};
struct Legs : virtual Named {
  int legs = 4;
};
struct Owner {
  explicit Owner(int held) : held(held) {}
  Owner(const Owner& other) : held(other.held + 1) {}
  int held;
};

class Dog : public Legs {
 public:
  enum class Size { small = 3 };
  __attribute__((noinline)) int walk(const int& metres, Owner owner, int pace) const;

 private:
  Size size_ = Size::small;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the test reads a class that is passed by value
int Dog::walk(const int& metres, Owner owner,
              int pace) const {  // NOLINT(performance-unnecessary-value-param)
  return metres + owner.held + pace + legs + static_cast<int>(size_);
}

int count = 12;

}  // namespace zoo

int main(int count, char**) {
  const zoo::Owner owner(count);
  const auto twice = [](int n) { return 2 * n; };
  count = twice(count) - 1;  // line: after a lambda
  return zoo::Dog().walk(count + 99, owner, count + 4) == zoo::count;
}
