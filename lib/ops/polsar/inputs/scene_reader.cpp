#include "ops/polsar/inputs/scene_reader.hpp"

#include <cmath>
#include <cstring>

#include "core/log.hpp"
#include "core/packing.hpp"

namespace gpuproc::polsar {
namespace {

/// For each of `rows`, the range that `source` gives, cut to `columns`.
std::vector<Range> read_ranges(const Source& source, Range rows, Range columns) {
  std::vector<double> ends(2 * rows.size());
  read_box(source, matrix_box(rows, {0, 2}), ends.data());
  const auto column = [&](double end) {
    const double within = std::min(end, static_cast<double>(columns.end));
    return within > static_cast<double>(columns.begin) ? static_cast<Index>(within) : columns.begin;
  };
  std::vector<Range> ranges(rows.size());
  for (Index i = 0; i < rows.size(); ++i)
    ranges[i] = {column(ends[2 * i]), column(ends[2 * i + 1])};
  return ranges;
}

bool has_valid_samples(const Scene& scene) {
  constexpr Index kRowsAtOnce = 16 * kKiB;
  const Extent shape = scene.shape();
  for (const SourcePtr& source : scene.valid_ranges) {
    for (Index i = 0; i < divide_up(shape.rows, kRowsAtOnce); ++i) {
      const Range rows = piece({0, shape.rows}, kRowsAtOnce, i);
      for (const Range range : read_ranges(*source, rows, {0, shape.columns})) {
        if (!range.empty()) return true;
      }
    }
  }
  return false;
}

}  // namespace

SceneReader::SceneReader(Scene scene, MatrixKind kind, Range columns, bool blank_invalid)
    : scene_(std::move(scene)), kind_(kind), columns_(columns) {
  if (scene_.matrices) gains_ = MatrixGains(*scene_.matrices);
  if (scene_.matrices) arrays_ = matrix_arrays(scene_.matrices->kind, scene_.matrices->format);
  for (const Polarisation& channel : scene_.channels) {
    arrays_.push_back({channel.name, ElementType::complex64});
  }
  if (!blank_invalid) {
    scene_.valid_ranges.clear();
    scene_.mask_for_averages.reset();
  }
  if (!scene_.valid_ranges.empty() && !has_valid_samples(scene_)) {
    log::warning("{}: the valid-sample ranges would leave nothing, so all samples are kept",
                 scene_.valid_ranges.front()->name());
    scene_.valid_ranges.clear();
  }
}

std::vector<Index> SceneReader::offsets(Index rows) const {
  const Index pixels = capped_product(rows, columns_.size());
  Packing packing;
  std::vector<Index> starts(arrays_.size());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    starts[i] = packing.add<std::byte>(capped_product(pixels, arrays_[i].pixel_bytes())).offset;
  }
  starts.push_back(packing.bytes());
  return starts;
}

Pixels SceneReader::read(Range rows, std::byte* buffer, ThreadPool& pool) const {
  const std::vector<Index> starts = offsets(rows.size());
  if (scene_.matrices) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Source& source = *scene_.matrices->arrays[i];
      Box box = whole_box(source.shape());
      box.start[0] = rows.begin;
      box.count[0] = rows.size();
      box.start[1] = columns_.begin;
      box.count[1] = columns_.size();
      source.read(box, arrays_[i].type, buffer + starts[i]);
    }
    const Placement placement = place(arrays_, starts);
    if (!gains_.changes_nothing()) {
      pool.for_each_piece(rows.size() * columns_.size(), 16 * kKiB, [&](Range pixels) {
        gains_.apply(Field<float>().in(buffer), placement, pixels);
      });
    }
    calibrate(rows, buffer, pool);
    blank_masked(rows, buffer);
    return {nullptr, placement, kind_, false, scene_.matrices->kind};
  }

  std::vector<Complex64*> planes;
  for (const Polarisation& channel : scene_.channels) {
    Complex64* plane = planes.emplace_back(Field<Complex64>{starts[planes.size()]}.in(buffer));
    read_box(*channel.source, matrix_box(rows, columns_), plane);
    if (!channel.gain) continue;
    pool.for_each_piece(rows.size() * columns_.size(), 32 * kKiB, [&](Range part) {
      const Complex64 gain = *channel.gain;
      for (Index i = part.begin; i < part.end; ++i) plane[i] = plane[i] * gain;
    });
  }
  calibrate(rows, buffer, pool);
  if (!scene_.valid_ranges.empty()) blank_outside_ranges(rows, planes);
  blank_masked(rows, buffer);
  Pixels pixels{.kind = kind_, .are_channels = true};
  const std::size_t last = planes.size() - 1;
  Index* offset = pixels.placement.offset;
  for (const std::size_t channel : {std::size_t{0}, std::size_t{1}, last - 1, last}) {
    *offset++ = starts[channel] / Index{sizeof(float)};
  }
  return pixels;
}

void SceneReader::calibrate(Range rows, std::byte* buffer, ThreadPool& pool) const {
  if (!scene_.calibration) return;
  const std::vector<Index> starts = offsets(rows.size());
  const Index rows_at_once = divide_up(256 * kKiB, columns_.size());
  std::vector<float> factors;
  for (Index slab = 0; slab < divide_up(rows.size(), rows_at_once); ++slab) {
    const Range some = piece(rows, rows_at_once, slab);
    const Index first = (some.begin - rows.begin) * columns_.size();
    factors.resize(some.size() * columns_.size());
    scene_.calibration(some, columns_, factors.data());
    pool.for_each_piece(length_of(factors), 16 * kKiB, [&](Range pixels) {
      for (Index p = pixels.begin; !scene_.matrices && p < pixels.end; ++p)
        factors[p] = std::sqrt(factors[p]);
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        const Index floats = arrays_[i].pixel_bytes() / Index{sizeof(float)};
        float* values = Field<float>{starts[i]}.in(buffer) + first * floats;
        for (Index part = 0; part < floats; ++part) {
          for (Index p = pixels.begin; p < pixels.end; ++p) values[p * floats + part] *= factors[p];
        }
      }
    });
  }
}

void SceneReader::blank_masked(Range rows, std::byte* buffer) const {
  const std::vector<Index> starts = offsets(rows.size());
  for (const std::optional<ValidityMask>& mask : {scene_.mask, scene_.mask_for_averages}) {
    if (!mask) continue;
    mask->for_each_invalid(matrix_box(rows, columns_), [&](Range pixels) {
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        blank(pixels, arrays_[i].pixel_bytes(), buffer + starts[i]);
      }
    });
  }
}

void SceneReader::blank_outside_ranges(Range rows, const std::vector<Complex64*>& channels) const {
  std::vector<std::vector<Range>> sub_swaths;
  sub_swaths.reserve(scene_.valid_ranges.size());
  for (const SourcePtr& source : scene_.valid_ranges) {
    sub_swaths.push_back(read_ranges(*source, rows, columns_));
  }
  std::vector<Range> valid;
  for (Index row = 0; row < rows.size(); ++row) {
    valid.assign(1, {columns_.end, columns_.end});
    for (const std::vector<Range>& ranges : sub_swaths) {
      if (!ranges[row].empty()) valid.push_back(ranges[row]);
    }
    std::sort(valid.begin(), valid.end(), [](Range a, Range b) { return a.begin < b.begin; });
    Index covered = columns_.begin;
    for (const Range range : valid) {
      const Index first = row * columns_.size() + covered - columns_.begin;
      const Index gap = std::max<Index>(range.begin - covered, 0);
      for (Complex64* channel : channels) std::memset(channel + first, 0, gap * sizeof(Complex64));
      covered = std::max(covered, range.end);
    }
  }
}

}  // namespace gpuproc::polsar
