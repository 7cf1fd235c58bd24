#include "io/digital_rf/data_file.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <cwchar>

#include "io/hdf5/read/open_file.hpp"

namespace gpuproc::digital_rf {
namespace {

constexpr Index kMostSegments = Index{1} << 22;

struct StoredIndex {
  Index rows = 0;
  std::vector<Index> pairs;  // A segment's first sample, then its first row.
};

/// Through the library, since a Source would round the sample numbers to doubles.
StoredIndex read_index(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw InputError("cannot read {}: {}", path.string(),
                     error ? error.message() : "it is not a regular file");
  }
  return hdf5::guarded(Fault::input, "cannot read the Digital RF file " + path.string(), [&] {
    const H5::H5File file(*hdf5::open_file(path));
    const H5::DataSet index = file.openDataSet("rf_data_index");
    const Shape shape = hdf5::shape_of(index.getSpace());
    if (shape.size() != 2 || shape[1] != 2 || shape[0] < 1 || shape[0] > kMostSegments ||
        index.getTypeClass() != H5T_INTEGER) {
      throw InputError("{}:/rf_data_index {} must be from 1 to {} pairs of integers", path.string(),
                       to_string(shape), kMostSegments);
    }
    const Shape data = hdf5::shape_of(file.openDataSet("rf_data").getSpace());
    StoredIndex stored{data.empty() ? 0 : data[0], std::vector<Index>(2 * shape[0])};
    index.read(stored.pairs.data(), H5::PredType::NATIVE_INT64);
    return stored;
  });
}

double minimum_of(Scalar integer) {
  const bool is_signed = integer == Scalar::int8 || integer == Scalar::int16 ||
                         integer == Scalar::int32 || integer == Scalar::int64;
  return is_signed ? -std::ldexp(1, static_cast<int>(8 * size_of(integer) - 1)) : 0;
}

/// An integer recording marks a gap with its type's minimum in every stored component.
template <class Real>
void replace_fill_values(const Encoding& stored, Index count, bool complex, std::byte* out) {
  const auto fill = static_cast<Real>(minimum_of(stored.scalar));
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

}  // namespace

std::vector<Segment> read_segments(const std::filesystem::path& path, Range slots) {
  const StoredIndex index = read_index(path);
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

void fill_with_nan(Index count, ElementType type, std::byte* out) {
  // All bits set is a NaN in either precision.
  std::memset(out, 0xff, count * size_of(type));
}

DataFile::DataFile(const std::filesystem::path& path, Range slots, Index subchannels,
                   const ContextPtr& context)
    : segments_(read_segments(path, slots)),
      subchannels_(subchannels),
      file_(open_hdf5(path, context)),
      data_(file_->open("/rf_data", {})) {
  const Shape& shape = data_->shape();
  if (shape.empty() || shape.size() > 2 || (shape.size() == 2 ? shape[1] : 1) != subchannels) {
    throw InputError("{} has the shape {}, but the channel's properties say (samples, {})",
                     data_->name(), to_string(shape), subchannels);
  }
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
  const bool integers = is_integer(encoding().scalar);
  // A float cannot tell a wide integer's minimum from its neighbours.
  const ElementType exact =
      integers && size_of(encoding().scalar) >= 4 ? floating_type(is_complex(type), false) : type;
  const bool direct = subchannels_ == 1 && exact == type;
  // Whole rows, since a column on its own would take a system call for each sample.
  std::vector<std::byte> scratch(direct ? 0 : rows.size() * subchannels_ * size_of(exact));
  std::byte* values = direct ? out : scratch.data();
  const Index count = rows.size() * subchannels_;
  read_flat(*data_, {rows.begin * subchannels_, rows.end * subchannels_}, exact, values);
  if (integers && is_single_precision(exact)) {
    replace_fill_values<float>(encoding(), count, is_complex(exact), values);
  } else if (integers) {
    replace_fill_values<double>(encoding(), count, is_complex(exact), values);
  }
  if (direct) return;
  Encoding column = native_encoding(exact);
  column.stride *= subchannels_;
  Decoder(column, type)(values + subchannel * size_of(exact), rows.size(), out);
}

}  // namespace gpuproc::digital_rf
