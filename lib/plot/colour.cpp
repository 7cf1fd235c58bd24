#include "plot/colour.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gpuproc::plot {
namespace {

/// Linear sRGB of a colour in Björn Ottosson's OKLab, whose distances follow perception.
Colour linear_rgb(double lightness, double chroma, double hue_degrees) {
  const double a = chroma * std::cos(hue_degrees * std::numbers::pi / 180);
  const double b = chroma * std::sin(hue_degrees * std::numbers::pi / 180);
  const double l = std::pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  const double m = std::pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  const double s = std::pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
  return {4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s,
          -1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s,
          -0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s};
}

double gamma_encoded(double linear) {
  linear = std::clamp(linear, 0.0, 1.0);
  return linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
}

/// A colour that sRGB lacks gives up chroma, never lightness.
Colour from_oklch(double lightness, double chroma, double hue_degrees) {
  Colour rgb = linear_rgb(lightness, chroma, hue_degrees);
  while (std::min({rgb.red, rgb.green, rgb.blue}) < 0 ||
         std::max({rgb.red, rgb.green, rgb.blue}) > 1) {
    chroma *= 0.99;
    rgb = linear_rgb(lightness, chroma, hue_degrees);
  }
  return {gamma_encoded(rgb.red), gamma_encoded(rgb.green), gamma_encoded(rgb.blue)};
}

}  // namespace

template <class ColourAt>
ColourMap::ColourMap(const ColourAt& colour_at) {
  for (std::size_t i = 0; i < colours_.size(); ++i) {
    colours_[i] = colour_at(static_cast<double>(i) / static_cast<double>(colours_.size() - 1));
  }
}

const ColourMap& ColourMap::sequential() {
  static const ColourMap map([](double t) {
    const double chroma = 0.085 + 0.28 * (t - 0.4) * (t - 0.4);
    return from_oklch(std::lerp(0.24, 0.93, t), chroma, std::lerp(305.0, 107.0, t));
  });
  return map;
}

const ColourMap& ColourMap::diverging() {
  static const ColourMap map([](double t) {
    const double distance = std::abs(2 * t - 1);
    return from_oklch(std::lerp(0.97, 0.42, distance), 0.16 * std::sin(distance * 1.9),
                      t < 0.5 ? 258 : 27);
  });
  return map;
}

const ColourMap& ColourMap::cyclic() {
  static const ColourMap map([](double t) {
    return from_oklch(0.68 - 0.17 * std::cos(2 * std::numbers::pi * t), 0.13, 285 - 360 * t);
  });
  return map;
}

ColourMap ColourMap::ramp(Colour brightest) {
  return ColourMap([brightest](double t) {
    return Colour{brightest.red * t, brightest.green * t, brightest.blue * t};
  });
}

Colour ColourMap::operator()(double fraction) const {
  if (std::isnan(fraction)) return kNoData;
  return colours_[std::lround(std::clamp(fraction, 0.0, 1.0) * 255)];
}

}  // namespace gpuproc::plot
