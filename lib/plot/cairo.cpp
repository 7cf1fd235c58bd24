#include "plot/cairo.hpp"

namespace gpuproc::plot {
namespace {

/// A wheel has a Fontconfig of its own too, and the machine may have no font.
void use_fonts_beside(const SharedLibrary& cairo) {
  void* fonts = cairo.function<void*()>("FcConfigCreate")();
  for (const char* name : {"DejaVuSans.ttf", "DejaVuSans-Bold.ttf"}) {
    cairo.function<int(void*, const char*)>("FcConfigAppFontAddFile")(
        fonts, (cairo.folder() / name).c_str());
  }
  cairo.function<int(void*)>("FcConfigSetCurrent")(fonts);
}

}  // namespace

const SharedLibrary& cairo_library() {
  static const SharedLibrary library = [] {
    SharedLibrary cairo("libcairo.so.2", "pictures need Cairo (Debian: libcairo2)");
    if (cairo.is_private()) use_fonts_beside(cairo);
    return cairo;
  }();
  return library;
}

}  // namespace gpuproc::plot
