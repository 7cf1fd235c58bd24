#include "selftest/polsar/exact.hpp"

namespace gpuproc::polsar {
namespace {

using Group = std::vector<const ExactMatrix*>;
constexpr double kRoot2 = std::numbers::sqrt2;

double span_of(const ExactMatrix& m) {
  const auto order = static_cast<std::size_t>(std::sqrt(m.size()));
  double span = 0;
  for (std::size_t e = 0; e < m.size(); e += order + 1) span += m[e].real();
  return span;
}

/// The valid pixels within `reach` of (row, column) whose offsets pass `keep`.
Group valid_near(const ExactImage& image, Index row, Index column, Index reach,
                 const std::function<bool(Index, Index)>& keep) {
  const Range rows = intersect({row - reach, row + reach + 1}, {0, image.shape.rows});
  const Range columns = intersect({column - reach, column + reach + 1}, {0, image.shape.columns});
  Group group;
  for (Index r = rows.begin; r < rows.end; ++r) {
    for (Index c = columns.begin; c < columns.end; ++c) {
      const ExactMatrix& m = image.pixels[r * image.shape.columns + c];
      if (keep(r - row, c - column) && span_of(m) > 0) group.push_back(&m);
    }
  }
  return group;
}

bool all(Index /*down*/, Index /*right*/) { return true; }

ExactMatrix mean_of(const Group& group, Index order) {
  ExactMatrix mean(order * order, group.empty() ? Exact(NAN, NAN) : 0);
  for (const ExactMatrix* m : group) {
    for (std::size_t e = 0; e < mean.size(); ++e) mean[e] += (*m)[e] / double(group.size());
  }
  return mean;
}

/// The side of the edge across `normal` that is more like the centre, by the sub-windows' `means`.
Extent nearer_side(const std::array<double, 9>& means, Extent normal, double of_dividing_line) {
  std::array<std::vector<double>, 3> sides;
  for (Index i = 0; i < 9; ++i) {
    const Index side = normal.rows * (i / 3 - 1) + normal.columns * (i % 3 - 1);
    sides[std::clamp<Index>(side, -1, 1) + 1].push_back(means[i] > 0 ? means[i] : means[4]);
  }
  const bool is_clear = std::ranges::min(sides[0]) > 2 * std::ranges::max(sides[2]) ||
                        std::ranges::min(sides[2]) > 2 * std::ranges::max(sides[0]);
  const auto distance = [&](Index sign) {
    const double mean = means[4 + sign * (3 * normal.rows + normal.columns)];
    return mean > 0 ? std::abs(std::log(mean / (is_clear ? of_dividing_line : means[4])))
                    : HUGE_VAL;
  };
  return distance(1) < distance(-1) ? normal : Extent{-normal.rows, -normal.columns};
}

ExactMatrix refined_lee(const ExactImage& image, Index row, Index column, Index reach, double looks,
                        LeeSide which) {
  const auto sub_window = [&](Index down, Index right) {
    const Index step = (reach + 1) / 2;
    return span_of(mean_of(
        valid_near(image, row + down * step, column + right * step, reach / 2, all), image.order));
  };
  std::array<double, 9> means{};
  for (Index i = 0; i < 9; ++i) means[i] = sub_window(i / 3 - 1, i % 3 - 1);
  double strongest = -1;
  Extent chosen;
  for (const Extent normal : {Extent{0, 1}, Extent{-1, 1}, Extent{-1, 0}, Extent{-1, -1}}) {
    double gradient = 0;
    for (Index i = 0; i < 9; ++i) {
      const Index side = normal.rows * (i / 3 - 1) + normal.columns * (i % 3 - 1);
      gradient += double(std::clamp<Index>(side, -1, 1)) * (means[i] > 0 ? means[i] : means[4]);
    }
    if (std::abs(gradient) <= strongest * (1 + 1e-12)) continue;
    strongest = std::abs(gradient);
    chosen = gradient > 0 ? Extent{-normal.rows, -normal.columns} : normal;
    if (which == LeeSide::darker) continue;
    const Group line = valid_near(image, row, column, reach, [&](Index down, Index right) {
      return down * normal.rows + right * normal.columns == 0;
    });
    chosen = nearer_side(means, normal, span_of(mean_of(line, image.order)));
  }
  const Group half = valid_near(image, row, column, reach, [&](Index down, Index right) {
    return down * chosen.rows + right * chosen.columns >= 0;
  });
  ExactMatrix result = mean_of(half, image.order);
  const double mean = span_of(result);
  double variance = 0;
  for (const ExactMatrix* m : half)
    variance += std::pow(span_of(*m) - mean, 2) / double(half.size());
  const double weight =
      std::max(0.0, (variance - mean * mean / looks) / (1 + 1 / looks) / variance);
  const ExactMatrix& centre = image.pixels[row * image.shape.columns + column];
  for (std::size_t e = 0; e < result.size(); ++e) result[e] += weight * (centre[e] - result[e]);
  return result;
}

ExactImage single_looks(const Scene& scene, MatrixKind kind) {
  std::vector<std::vector<Complex64>> channels;
  channels.reserve(scene.channels.size());
  for (const Polarisation& channel : scene.channels) {
    channels.push_back(read_all<Complex64>(*channel.source));
  }
  ExactImage image{scene.shape(), order_of(kind)};
  for (std::size_t pixel = 0; pixel < channels[0].size(); ++pixel) {
    std::vector<Exact> k(channels.size());
    for (std::size_t i = 0; i < k.size(); ++i) k[i] = exact(channels[i][pixel]);
    if (kind == MatrixKind::c3) k = {k[0], (k[1] + k[2]) / kRoot2, k[3]};
    if (kind == MatrixKind::t3) {
      k = {(k[0] + k[3]) / kRoot2, (k[0] - k[3]) / kRoot2, (k[1] + k[2]) / kRoot2};
    }
    ExactMatrix& m = image.pixels.emplace_back();
    for (const Exact a : k) {
      for (const Exact b : k) m.push_back(a * std::conj(b));
    }
  }
  return image;
}

ExactImage looked(const ExactImage& image, Extent looks) {
  ExactImage cells{{image.shape.rows / looks.rows, image.shape.columns / looks.columns},
                   image.order};
  for (Index cell = 0; cell < cells.shape.rows * cells.shape.columns; ++cell) {
    Group block;
    for (Index i = 0; i < looks.rows * looks.columns; ++i) {
      const Index row = cell / cells.shape.columns * looks.rows + i / looks.columns;
      const Index column = cell % cells.shape.columns * looks.columns + i % looks.columns;
      const ExactMatrix& m = image.pixels[row * image.shape.columns + column];
      if (span_of(m) > 0) block.push_back(&m);
    }
    cells.pixels.push_back(mean_of(block, image.order));
  }
  return cells;
}

}  // namespace

ExactImage exact_matrices(const Scene& scene, const Averaging& averaging) {
  if (!averaging.averages()) return single_looks(scene, averaging.kind);
  const ExactImage cells = looked(single_looks(scene, averaging.kind), averaging.looks);
  ExactImage filtered = cells;
  const Index reach = averaging.window.rows / 2;
  const Index wide = averaging.window.columns / 2;
  const auto in_window = [&](Index down, Index right) {
    return std::abs(down) <= reach && std::abs(right) <= wide;
  };
  for (Index i = 0; i < length_of(cells.pixels); ++i) {
    if (!(span_of(cells.pixels[i]) > 0)) continue;
    const Index row = i / cells.shape.columns;
    const Index column = i % cells.shape.columns;
    filtered.pixels[i] =
        averaging.filter == Filter::boxcar
            ? mean_of(valid_near(cells, row, column, std::max(reach, wide), in_window), cells.order)
            : refined_lee(cells, row, column, reach,
                          double(averaging.looks.rows * averaging.looks.columns),
                          averaging.lee_side);
  }
  return filtered;
}

std::array<double, 3> exact_eigenvalues(const ExactMatrix& t3) {
  ExactMatrix t = t3;
  for (Exact& value : t) value /= span_of(t3);
  const double a = t[0].real();
  const double b = t[4].real();
  const double c = t[8].real();
  const double minors = a * b + a * c + b * c - std::norm(t[1]) - std::norm(t[2]) - std::norm(t[5]);
  const double determinant = a * b * c + 2 * (t[1] * t[5] * t[6]).real() - a * std::norm(t[5]) -
                             b * std::norm(t[2]) - c * std::norm(t[1]);
  const double radius = std::sqrt(1 - 3 * minors) / 3;
  const double angle = std::acos((2.0 / 27 - minors / 3 + determinant) / 2 / std::pow(radius, 3));
  std::array<double, 3> p{};
  for (int i = 0; i < 3; ++i) {
    p[i] = 1.0 / 3 + 2 * radius * std::cos((angle - 2 * std::numbers::pi * i) / 3);
  }
  return p;
}

std::array<double, 3> exact_h_a_alpha(const ExactMatrix& t3) {
  const std::array<double, 3> p = exact_eigenvalues(t3);
  const double span = span_of(t3);
  const double b = t3[4].real() / span;
  const double c = t3[8].real() / span;
  std::array<double, 3> result{0, (p[1] - p[2]) / (p[1] + p[2]), 0};
  for (int i = 0; i < 3; ++i) {
    // The squared first component of an eigenvector, from the minor without the first axis.
    const double square = ((p[i] - b) * (p[i] - c) - std::norm(t3[5] / span)) /
                          ((p[i] - p[(i + 1) % 3]) * (p[i] - p[(i + 2) % 3]));
    result[0] -= p[i] * std::log(p[i]) / std::log(3);
    result[2] += p[i] * std::acos(std::sqrt(square)) * 180 / std::numbers::pi;
  }
  return result;
}

}  // namespace gpuproc::polsar
