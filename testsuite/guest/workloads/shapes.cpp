// Methods, overloads and base classes.
namespace geometry {

struct Named {
  const char* name = "tile";
};

struct Rectangle : Named {
  long width = 6, height = 7;
  __attribute__((noipa)) long area(long scale) const;
};

long Rectangle::area(long scale) const { return width * height * scale; }

}  // namespace geometry

int main(int argc, char** /*argv*/) {
  const geometry::Rectangle rectangle;
  return rectangle.area(argc + 1) == 84 ? 0 : 1;
}
