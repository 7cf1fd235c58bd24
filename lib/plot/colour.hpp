#pragma once

#include <array>

namespace gpuproc::plot {

/// sRGB, each from 0 to 1.
struct Colour {
  double red = 0;
  double green = 0;
  double blue = 0;
};

constexpr Colour kInk{0.1, 0.1, 0.1};
constexpr Colour kPaper{1, 1, 1};
constexpr Colour kMarker{0.93, 0.1, 0.1};
/// No colour map holds this grey.
constexpr Colour kNoData{0.6, 0.6, 0.6};

class ColourMap {
 public:
  /// Dark violet through teal to yellow. Lightness rises evenly, so that equal steps look equal,
  /// also in grey print and to the colour-blind.
  static const ColourMap& sequential();
  /// Blue through near white to red, for values of both signs.
  static const ColourMap& diverging();
  /// Once around the hues, for phases.
  static const ColourMap& cyclic();
  /// From black to `brightest`, as one channel of a composite.
  static ColourMap ramp(Colour brightest);

  /// The colour at `fraction` of the way; beyond the ends, theirs. kNoData for NaN.
  [[nodiscard]] Colour operator()(double fraction) const;

 private:
  template <class ColourAt>
  explicit ColourMap(const ColourAt& colour_at);

  std::array<Colour, 256> colours_;
};

}  // namespace gpuproc::plot
