#include <fmt/core.h>

#include "ops/polsar/covariance/covariance.hpp"
#include "ops/polsar/decompose/decompose.hpp"
#include "selftest/polsar/exact.hpp"
#include "selftest/suites.hpp"

namespace gpuproc::polsar {
namespace {

struct Case {
  Extent shape;
  Averaging averaging;
  Index chunk_rows = kHuge;
  MatrixFormat format = MatrixFormat::full;

  [[nodiscard]] RunOptions run() const { return {.chunking = {.rows = chunk_rows}}; }

  [[nodiscard]] std::string name(const char* command) const {
    return fmt::format("{} {} {}x{}, looks {}x{}, {} {}x{}", command, to_string(averaging.kind),
                       shape.rows, shape.columns, averaging.looks.rows, averaging.looks.columns,
                       averaging.filter == Filter::boxcar ? "boxcar" : "Lee", averaging.window.rows,
                       averaging.window.columns);
  }
};

/// Noise, with one pixel in 37 empty.
Scene random_scene(const Case& sizes) {
  Scene scene;
  for (Index seed = 0; seed < (sizes.averaging.kind == MatrixKind::c2 ? 2 : 4); ++seed) {
    std::vector<Complex64> samples = random_samples(sizes.shape.rows * sizes.shape.columns, seed);
    for (std::size_t i = 20; i < samples.size(); i += 37) samples[i] = {0, 0};
    scene.channels.push_back(
        {"noise", memory_source("noise", {sizes.shape.rows, sizes.shape.columns}, samples)});
  }
  return scene;
}

/// Element (i, j) of a pixel, for i <= j unless the format is full.
Exact stored_value(const StrictSink& output, const Case& sizes, Index pixel, Index i, Index j) {
  const std::string letter = to_string(sizes.averaging.kind).substr(0, 1);
  const Index order = order_of(sizes.averaging.kind);
  if (sizes.format == MatrixFormat::full) {
    return exact(output.values<Complex64>(letter)[(pixel * order + i) * order + j]);
  }
  const std::string name = fmt::format("{}{}{}", letter, i + 1, j + 1);
  return i == j ? exact(output.values<float>(name)[pixel])
                : exact(output.values<Complex64>(name)[pixel]);
}

double covariance_error(const Case& sizes, Device& device) {
  const Scene scene = random_scene(sizes);
  const auto output =
      run_guarded(*make_covariance(scene, sizes.averaging, sizes.format), device, sizes.run());
  const ExactImage expected = exact_matrices(scene, sizes.averaging);
  RelativeError error;
  for (Index pixel = 0; pixel < length_of(expected.pixels); ++pixel) {
    for (Index i = 0; i < expected.order; ++i) {
      for (Index j = sizes.format == MatrixFormat::full ? 0 : i; j < expected.order; ++j) {
        error.add(stored_value(*output, sizes, pixel, i, j),
                  expected.pixels[pixel][i * expected.order + j]);
      }
    }
  }
  return error.value();
}

double decompose_error(const Case& sizes, Device& device) {
  const Scene scene = random_scene(sizes);
  const auto output = run_guarded(
      *make_decompose(scene, sizes.averaging, {.products = {"haalpha", "pauli", "span"}}), device,
      sizes.run());
  Averaging as_t3 = sizes.averaging;
  as_t3.kind = MatrixKind::t3;
  const ExactImage expected = exact_matrices(scene, as_t3);
  RelativeError error;
  for (std::size_t pixel = 0; pixel < expected.pixels.size(); ++pixel) {
    const auto actual = [&](const char* name) -> double {
      return output->values<float>(name)[pixel];
    };
    const ExactMatrix& t = expected.pixels[pixel];
    const auto [entropy, anisotropy, alpha] = exact_h_a_alpha(t);
    error.add(actual("entropy"), entropy);
    error.add(actual("anisotropy"), anisotropy);
    error.add(actual("alpha") / 90, alpha / 90);
    error.add(actual("pauli_surface"), t[0]);
    error.add(actual("pauli_double"), t[4]);
    error.add(actual("pauli_volume"), t[8]);
    error.add(actual("span"), t[0] + t[4] + t[8]);
  }
  return error.value();
}

/// The products of C2 by its eigenvalues, with the m-chi powers in dB.
double dual_pol_error(const Case& sizes, Device& device) {
  const Scene scene = random_scene(sizes);
  Averaging averaging = sizes.averaging;
  averaging.decibels = true;
  const Decomposition all{{"haalpha", "dop", "dprvi", "rvi", "dprvic", "mchi", "span"}, -1};
  const auto output = run_guarded(*make_decompose(scene, averaging, all), device, sizes.run());
  const ExactImage expected = exact_matrices(scene, averaging);
  RelativeError error;
  for (std::size_t pixel = 0; pixel < expected.pixels.size(); ++pixel) {
    const auto actual = [&](const char* name) -> double {
      return output->values<float>(name)[pixel];
    };
    const auto linear = [&](const char* name) { return std::pow(10, actual(name) / 10); };
    const ExactMatrix& c = expected.pixels[pixel];
    const double span = (c[0] + c[3]).real();
    const double dop = std::sqrt(1 - 4 * (c[0] * c[3] - c[1] * c[2]).real() / (span * span));
    const double p = (1 + dop) / 2;
    const double first = std::atan2(p * span - c[0].real(), std::abs(c[1])) * 2 / std::numbers::pi;
    const double q = std::min(c[3].real() / c[0].real(), 1.0);
    error.add(actual("entropy"), -p * std::log2(p) - (1 - p) * std::log2(1 - p));
    error.add(actual("alpha") / 90, p * first + (1 - p) * (1 - first));
    error.add(actual("dop"), dop);
    error.add(actual("dprvi"), 1 - dop * p);
    error.add(actual("rvi"), 4 * c[3].real() / span);
    error.add(actual("dprvic"), q * (q + 3) / ((q + 1) * (q + 1)));
    error.add(linear("mchi_surface"), dop * span / 2 - c[1].imag());
    error.add(linear("mchi_double"), dop * span / 2 + c[1].imag());
    error.add(linear("mchi_volume"), (1 - dop) * span);
    error.add(linear("span"), span);
  }
  return error.value();
}

/// Turning T3 leaves the eigenvalues of its lower block's real part on the diagonal.
double deorient_error(const Case& sizes, Device& device) {
  const Scene scene = random_scene(sizes);
  Averaging averaging = sizes.averaging;
  averaging.deorient = true;
  const auto output = run_guarded(*make_decompose(scene, averaging, {.products = {"pauli", "rvi"}}),
                                  device, sizes.run());
  averaging.kind = MatrixKind::t3;
  const ExactImage expected = exact_matrices(scene, averaging);
  RelativeError error;
  for (std::size_t pixel = 0; pixel < expected.pixels.size(); ++pixel) {
    const auto actual = [&](const char* name) -> double {
      return output->values<float>(name)[pixel];
    };
    const ExactMatrix& t = expected.pixels[pixel];
    const Exact tilt{(t[4] - t[8]).real() / 2, t[5].real()};
    error.add(actual("pauli_double"), (t[4] + t[8]) / 2.0 + std::abs(tilt));
    error.add(actual("pauli_volume"), (t[4] + t[8]) / 2.0 - std::abs(tilt));
    error.add(std::abs(tilt) * std::polar(1.0, actual("orientation") * std::numbers::pi / 45),
              tilt);
    error.add(actual("rvi"), 4 * exact_eigenvalues(t)[2]);
  }
  return error.value();
}

/// Intensities alone must be averaged as the diagonal of their channels' matrices is.
double diagonal_error(const Case& sizes, Device& device) {
  const Scene channels = random_scene(sizes);
  const int order = order_of(sizes.averaging.kind);
  Averaging averaging = sizes.averaging;
  averaging.kind = diagonal_kind(order);
  Scene scene{.matrices = StoredMatrices{averaging.kind, MatrixFormat::planes}};
  for (const Polarisation& channel : channels.channels) {
    std::vector<float> powers;
    for (const Complex64 value : read_all<Complex64>(*channel.source))
      powers.push_back(power(value));
    scene.matrices->arrays.push_back(memory_source("power", channel.source->shape(), powers));
  }
  const auto output =
      run_guarded(*make_covariance(scene, averaging, MatrixFormat::planes), device, sizes.run());
  const ExactImage expected = exact_matrices(channels, sizes.averaging);
  RelativeError error;
  for (Index i = 0; i < order; ++i) {
    const auto actual = output->values<float>(fmt::format("C{0}{0}", i + 1));
    for (std::size_t pixel = 0; pixel < expected.pixels.size(); ++pixel) {
      error.add(actual[pixel], expected.pixels[pixel][i * (order + 1)].real());
    }
  }
  return error.value();
}

/// Builds matrices from the scattering models with known powers, and asks for the powers back.
double model_error(const std::string& product, Device& device) {
  constexpr Index kPixels = 259;
  const bool with_helix = product == "yamaguchi";
  const std::vector<Complex64> random = random_samples(4 * kPixels, 7);
  std::vector<std::array<double, 4>> powers(kPixels);
  std::vector<Complex64> t3(9 * kPixels);
  for (Index pixel = 0; pixel < kPixels; ++pixel) {
    for (Index i = 0; i < (with_helix ? 4 : 3); ++i) {
      powers[pixel][i] = 0.1 + power(random[4 * pixel + i]);
    }
    const auto [surface, double_bounce, volume, helix] = powers[pixel];
    Complex64* t = &t3[9 * pixel];
    t[0].re = static_cast<float>(surface + volume / 2);
    t[4].re = static_cast<float>(double_bounce + volume / 4 + helix / 2);
    t[8].re = static_cast<float>(volume / 4 + helix / 2);
    t[5].im = static_cast<float>(helix / 2);
    t[7].im = -t[5].im;
  }
  const Scene scene{.matrices =
                        StoredMatrices{.kind = MatrixKind::t3,
                                       .arrays = {memory_source("T", {1, kPixels, 3, 3}, t3)},
                                       .looks = 2}};
  const auto output = run_guarded(*make_decompose(scene, {}, {.products = {product}}), device);
  RelativeError error;
  for (std::size_t i = 0; i < output->layout().datasets.size(); ++i) {
    const auto actual = output->values<float>(output->layout().datasets[i].name);
    for (Index pixel = 0; pixel < kPixels; ++pixel) error.add(actual[pixel], powers[pixel][i]);
  }
  return error.value();
}

}  // namespace

Checks covariance_checks() {
  constexpr Filter kLee = Filter::refined_lee;
  Checks checks;
  for (const Case& sizes : std::vector<Case>{
           {{1, 1}, {}},
           {{17, 1025}, {}, 7},
           {{3, 259}, {.kind = MatrixKind::c4}},
           {{5, 67}, {.kind = MatrixKind::t3}, 2, MatrixFormat::planes},
           {{5, 67}, {.kind = MatrixKind::c2}},
           {{23, 523}, {.looks = {3, 2}}, 2},
           {{4, 601}, {.kind = MatrixKind::c2, .looks = {2, 300}}},
           {{9, 190}, {.looks = {1, 17}, .window = {3, 3}}, 4},
           {{11, 531}, {.kind = MatrixKind::t3, .window = {7, 7}}, 1},
           {{2, 270}, {.kind = MatrixKind::c2, .window = {255, 255}}},
           {{27, 21}, {.kind = MatrixKind::c4, .looks = {2, 1}, .window = {3, 3}}, 3},
           {{12, 67}, {.kind = MatrixKind::c2, .window = {7, 3}}, 2},
           {{19, 37}, {.filter = kLee, .window = {7, 7}}, 2},
           {{13, 41}, {.filter = kLee, .window = {5, 5}, .lee_side = LeeSide::darker}, 3},
           {{26, 35},
            {.kind = MatrixKind::c2, .looks = {2, 1}, .filter = kLee, .window = {11, 11}}}}) {
    checks.push_back({sizes.name("covariance"), 1e-6,
                      [sizes](Device& device) { return covariance_error(sizes, device); }});
  }
  for (const Case& sizes :
       std::vector<Case>{{{21, 37}, {.kind = MatrixKind::c2, .filter = kLee, .window = {7, 7}}, 3},
                         {{9, 270}, {.kind = MatrixKind::c4, .looks = {2, 1}, .window = {3, 5}}}}) {
    checks.push_back({sizes.name("covariance of intensities"), 1e-6,
                      [sizes](Device& device) { return diagonal_error(sizes, device); }});
  }
  return checks;
}

Checks decompose_checks() {
  Checks checks{{"decompose Freeman-Durden", 1e-6,
                 [](Device& device) { return model_error("freeman", device); }},
                {"decompose Yamaguchi", 1e-6,
                 [](Device& device) { return model_error("yamaguchi", device); }}};
  for (const Case& sizes :
       std::vector<Case>{{{3, 3}, {.looks = {3, 3}}},
                         {{9, 263}, {.kind = MatrixKind::t3, .window = {5, 5}}, 4},
                         {{17, 131}, {.looks = {3, 2}}, 2}}) {
    checks.push_back({sizes.name("decompose"), 2e-6,
                      [sizes](Device& device) { return decompose_error(sizes, device); }});
    checks.push_back({sizes.name("decompose deoriented"), 2e-6,
                      [sizes](Device& device) { return deorient_error(sizes, device); }});
  }
  const Case dual{{9, 263}, {.kind = MatrixKind::c2, .window = {3, 5}}, 5};
  checks.push_back({dual.name("decompose"), 2e-6,
                    [dual](Device& device) { return dual_pol_error(dual, device); }});
  return checks;
}

}  // namespace gpuproc::polsar
