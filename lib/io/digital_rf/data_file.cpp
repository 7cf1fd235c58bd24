#include "io/digital_rf/data_file.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <cwchar>

#include "io/hdf5/read/open_file.hpp"
#include "io/hdf5/types.hpp"

namespace gpuproc::digital_rf {
namespace {

constexpr Index kMostSegments = Index{1} << 22;

struct StoredIndex {
  Index rows = 0;
  bool is_contiguous = false;  // Whether /rf_data is stored contiguously.
  std::vector<Index> pairs;    // A segment's first sample, then its first row.
  bool is_compressed = false;
  std::optional<hdf5::Id> file;  // While it is open, opening it again costs little.
};

/// Through the library, since a Source would round the sample numbers to doubles.
StoredIndex read_index(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw InputError("cannot read {}: {}", path.string(),
                     error ? error.message() : "it is not a regular file");
  }
  return hdf5::guarded(Fault::input, "cannot read the Digital RF file " + path.string(), [&] {
    hdf5::Id id = hdf5::open_file(path);
    const H5::H5File file(*id);
    const H5::DataSet index = file.openDataSet("rf_data_index");
    const Shape shape = hdf5::shape_of(index.getSpace());
    if (shape.size() != 2 || shape[1] != 2 || shape[0] < 1 || shape[0] > kMostSegments ||
        index.getTypeClass() != H5T_INTEGER) {
      throw InputError("{}:/rf_data_index {} must be from 1 to {} pairs of integers", path.string(),
                       to_string(shape), kMostSegments);
    }
    const H5::DataSet data = file.openDataSet("rf_data");
    const Shape data_shape = hdf5::shape_of(data.getSpace());
    const H5::DSetCreatPropList storage = data.getCreatePlist();
    StoredIndex stored{data_shape.empty() ? 0 : data_shape[0],
                       storage.getLayout() == H5D_CONTIGUOUS, std::vector<Index>(2 * shape[0]),
                       storage.getNfilters() > 0, std::move(id)};
    // The library would clear a megabyte to convert the sign.
    const bool is_signed = index.getIntType().getSign() != H5T_SGN_NONE;
    index.read(stored.pairs.data(),
               is_signed ? H5::PredType::NATIVE_INT64 : H5::PredType::NATIVE_UINT64);
    return stored;
  });
}

/// What the writer leaves in a gap, besides NaN.
std::vector<double> fill_values_of(const Encoding& stored) {
  if (hdf5::is_signed_integer(stored.scalar)) {
    return {-std::ldexp(1, static_cast<int>(8 * size_of(stored.scalar) - 1))};
  }
  if (is_integer(stored.scalar)) return {0};
  if (!stored.swapped) return {};
  // It leaves a NaN of either sign in its own byte order, which reads as a tiny number.
  if (stored.scalar == Scalar::float32) {
    return {std::bit_cast<float>(0xc07fU), std::bit_cast<float>(0xc0ffU)};
  }
  return {std::bit_cast<double>(std::uint64_t{0xf87f}),
          std::bit_cast<double>(std::uint64_t{0xf8ff})};
}

template <class Real>
void replace_fill_values(const Encoding& stored, Real fill, Index count, bool complex,
                         std::byte* out) {
  const Index parts = complex ? 2 : 1;
  const Index last_stored = stored.is_complex() ? 1 : 0;
  if constexpr (sizeof(Real) == sizeof(wchar_t)) {
    // Gaps are rare, and the C library's vectorised search rules them out several times faster.
    const auto* words = reinterpret_cast<const wchar_t*>(out);
    if (std::wmemchr(words, std::bit_cast<wchar_t>(fill), count * parts) == nullptr) return;
  }
  Real* const end = reinterpret_cast<Real*>(out) + count * parts;
  for (auto* value = reinterpret_cast<Real*>(out); value != end; value += parts) {
    if (value[0] == fill && value[last_stored] == fill) [[unlikely]] {
      std::fill_n(value, parts, std::numeric_limits<Real>::quiet_NaN());
    }
  }
}

std::vector<Segment> segments_of(const StoredIndex& index, const std::filesystem::path& path,
                                 Range slots) {
  std::vector<Segment> segments;
  for (Index i = 0; i < length_of(index.pairs); i += 2) {
    const Index sample = index.pairs[i];
    const Index row = index.pairs[i + 1];
    const Index end_row = i + 2 < length_of(index.pairs) ? index.pairs[i + 3] : index.rows;
    const Index earliest = segments.empty() ? slots.begin : segments.back().samples.end;
    if (row < 0 || end_row < row || end_row > index.rows || sample < earliest ||
        end_row - row > slots.end - sample) {
      throw InputError(
          "{}:/rf_data_index is damaged: entry {} puts rows {}:{} of {} at sample {}, but the "
          "file has room for samples {}:{}",
          path.string(), i / 2, row, end_row, index.rows, sample, earliest, slots.end);
    }
    segments.push_back({{sample, sample + (end_row - row)}, row});
  }
  return segments;
}

}  // namespace

std::vector<Segment> read_segments(const std::filesystem::path& path, Range slots) {
  return segments_of(read_index(path), path, slots);
}

void fill_with_nan(Index count, ElementType type, std::byte* out) {
  // All bits set is a NaN in either precision.
  std::memset(out, 0xff, count * size_of(type));
}

DataFile::DataFile(const std::filesystem::path& path, Range slots, Index subchannels,
                   const ContextPtr& context)
    : subchannels_(subchannels) {
  const StoredIndex index = read_index(path);
  segments_ = segments_of(index, path, slots);
  is_compressed_ = index.is_compressed;
  file_ = open_hdf5(path, context);
  data_ = file_->open("/rf_data", {});
  // A chunked file holds only what was recorded, so there a type's minimum is a clipped sample.
  if (index.is_contiguous) fill_values_ = fill_values_of(encoding());
  const Shape& shape = data_->shape();
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 ? shape[1] : 1) != subchannels) {
    throw InputError("{} has the shape {}, but the channel's properties say (samples, {})",
                     data_->name(), to_string(shape), subchannels);
  }
}

void DataFile::inflate_start() const {
  Complex128 first;
  read_flat(*data_, {0, 1}, &first);
}

std::vector<Segment>::const_iterator DataFile::segment_from(Index sample) const {
  return std::partition_point(segments_.begin(), segments_.end(), [sample](const Segment& segment) {
    return segment.samples.end <= sample;
  });
}

std::optional<Index> DataFile::next_recorded(Index sample) const {
  const auto segment = segment_from(sample);
  if (segment == segments_.end()) return std::nullopt;
  return std::max(sample, segment->samples.begin);
}

void DataFile::read(Range samples, Index subchannel, ElementType type, std::byte* out) const {
  const auto place = [&](Index sample) { return out + (sample - samples.begin) * size_of(type); };
  auto segment = segment_from(samples.begin);
  Index done = samples.begin;
  for (; segment != segments_.end() && segment->samples.begin < samples.end; ++segment) {
    const Range held = intersect(samples, segment->samples);
    if (held.empty()) continue;
    fill_with_nan(held.begin - done, type, place(done));
    const Index row = segment->row + (held.begin - segment->samples.begin);
    read_rows({row, row + held.size()}, subchannel, type, place(held.begin));
    done = held.end;
  }
  fill_with_nan(samples.end - done, type, place(done));
  file_->verify_unchanged();
}

void DataFile::read_rows(Range rows, Index subchannel, ElementType type, std::byte* out) const {
  // A float cannot tell a wide type's fill value from its neighbours.
  const bool is_wide = size_of(encoding().scalar) >= 4 && encoding().scalar != Scalar::float32;
  const ElementType exact =
      is_wide && !fill_values_.empty() ? floating_type(is_complex(type), false) : type;
  const bool direct = subchannels_ == 1 && exact == type;
  // Whole rows, since a column on its own would take a system call for each sample.
  std::vector<std::byte> scratch(direct ? 0 : rows.size() * subchannels_ * size_of(exact));
  std::byte* values = direct ? out : scratch.data();
  const Index count = rows.size() * subchannels_;
  read_flat(*data_, {rows.begin * subchannels_, rows.end * subchannels_}, exact, values);
  for (const double fill : fill_values_) {
    if (is_single_precision(exact)) {
      replace_fill_values(encoding(), static_cast<float>(fill), count, is_complex(exact), values);
    } else {
      replace_fill_values(encoding(), fill, count, is_complex(exact), values);
    }
  }
  if (direct) return;
  Encoding column = native_encoding(exact);
  column.stride *= subchannels_;
  Decoder(column, type)(values + subchannel * size_of(exact), rows.size(), out);
}

}  // namespace gpuproc::digital_rf
