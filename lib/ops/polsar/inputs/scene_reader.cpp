#include "ops/polsar/inputs/scene_reader.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/log.hpp"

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

std::vector<PixelField> SceneReader::declare(Packing& packing, Index rows) const {
  std::vector<PixelField> fields;
  fields.reserve(arrays_.size());
  for (const MatrixArray& array : arrays_) {
    fields.push_back(packing.add<float>(capped_product(rows, columns_.size()),
                                        array.pixel_bytes() / Index{sizeof(float)}));
  }
  return fields;
}

bool SceneReader::changes_values() const {
  const auto has_gain = [](const Polarisation& channel) { return channel.gain.has_value(); };
  return !gains_.changes_nothing() || std::ranges::any_of(scene_.channels, has_gain) ||
         scene_.calibration || !scene_.valid_ranges.empty() || scene_.mask ||
         scene_.mask_for_averages;
}

SceneReader::Read SceneReader::read(Range rows, const std::vector<PixelField>& fields,
                                    std::byte* buffer, ThreadPool& pool,
                                    const Device* device) const {
  StepInput input(buffer, changes_values() ? nullptr : device);
  const std::vector<SourcePtr> sources = scene_.arrays();
  Arrays arrays(fields.size());
  for (std::size_t i = 0; i < fields.size(); ++i) {
    arrays[i] = fields[i].in(buffer);
    input.read(*sources[i], box_of_pixels(*sources[i], rows, columns_), arrays_[i].type,
               fields[i].offset);
  }
  Pixels pixels{.kind = kind_, .are_channels = !scene_.matrices};
  if (scene_.matrices) {
    pixels.placement = place(arrays_, fields);
    pixels.stored_kind = scene_.matrices->kind;
    if (!gains_.changes_nothing()) {
      pool.for_each_piece(rows.size() * columns_.size(), 16 * kKiB, [&](Range part) {
        gains_.apply(arrays.front(), pixels.placement, part);
      });
    }
  } else {
    // A lone cross channel stands for both, and the one channel of an interferogram for all.
    const std::size_t cross = fields.size() > 1 ? 1 : 0;
    const std::array channels{fields[0], fields[cross], fields[fields.size() - 1 - cross],
                              fields.back()};
    pixels.placement = place_planes(channels);
    apply_channel_gains(arrays, pool);
  }
  calibrate(rows, arrays, pool);
  blank_outside_ranges(rows, arrays);
  blank_masked(rows, arrays);
  return {pixels, std::move(input)};
}

void SceneReader::apply_channel_gains(const Arrays& arrays, ThreadPool& pool) const {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!scene_.channels[i].gain) continue;
    pool.for_each_piece(arrays[i].shape[0], 32 * kKiB, [&](Range part) {
      const Complex64 gain = *scene_.channels[i].gain;
      auto* samples = reinterpret_cast<Complex64*>(arrays[i].data);
      for (Index p = part.begin; p < part.end; ++p) samples[p] = samples[p] * gain;
    });
  }
}

void SceneReader::calibrate(Range rows, const Arrays& arrays, ThreadPool& pool) const {
  if (!scene_.calibration) return;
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
      for (const View<float, 2>& array : arrays) {
        const Index floats = array.stride();
        float* values = array[first];
        for (Index part = 0; part < floats; ++part) {
          for (Index p = pixels.begin; p < pixels.end; ++p) values[p * floats + part] *= factors[p];
        }
      }
    });
  }
}

void SceneReader::blank_masked(Range rows, const Arrays& arrays) const {
  for (const std::optional<ValidityMask>& mask : {scene_.mask, scene_.mask_for_averages}) {
    if (!mask) continue;
    mask->for_each_invalid(matrix_box(rows, columns_), [&](Range pixels) {
      for (const View<float, 2>& array : arrays) std::ranges::fill(array.part(pixels), kNaN);
    });
  }
}

void SceneReader::blank_outside_ranges(Range rows, const Arrays& arrays) const {
  if (scene_.valid_ranges.empty()) return;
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
      for (const View<float, 2>& array : arrays) {
        std::ranges::fill(array.part({first, first + gap}), 0.0F);
      }
      covered = std::max(covered, range.end);
    }
  }
}

}  // namespace gpuproc::polsar
