// Arrays on a job's device give the bits that they give on the host, and results can stay there.

#include "ops/device_arrays.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <span>

#include "job/session.hpp"
#include "ops/catalogue.hpp"
#include "selftest/check.hpp"
#include "tests/support/devices.hpp"

namespace gpuproc {
namespace {

struct Example {
  std::string operation;
  std::map<std::string, Shape> arrays;
  OptionTexts options;
};

std::vector<Example> examples() {
  const std::map<std::string, Shape> rows{{"echo", {7, 96}}, {"tx", {7, 32}}};
  const std::map<std::string, Shape> stream{{"echo", {3000}}, {"tx", {32}}};
  const std::map<std::string, Shape> scene{{"HH", {23, 11}}, {"HV", {23, 11}}, {"VV", {23, 11}}};
  const auto radar = [](const char* ipp, OptionTexts options) {
    options.insert(options.end(), {{"ranges", "2:15"},
                                   {"sr", "4"},
                                   {"ipp", ipp},
                                   {"sample-rate", "1e6"},
                                   {"carrier", "930e6"}});
    return options;
  };
  return {
      {"classify", scene, {{"boxcar", "3"}, {"iterations", "2"}}},
      {"correlate", rows, radar("96", {{"pulses", "2:6"}})},
      {"covariance", scene, {{"looks", "2x1"}, {"gain", "VV=2@30"}}},
      {"decompose", scene, {{"boxcar", "3"}, {"columns", "1:9"}, {"chunk-rows", "4"}}},
      {"lags", rows, radar("96", {{"lags", "1:6"}, {"integrate", "4"}})},
      {"matmul", {{"A", {190, 70}}, {"B", {70, 300}}}, {{"max-memory", "100K"}}},
      {"pulse-doppler", rows, radar("96", {{"coherent", "4"}, {"keep", "map,compressed"}})},
      {"pulse-doppler",
       {{"echo", {3, 96, 4}}, {"tx", {32}}},
       radar("96", {{"axes", "period,sample,pulse"}, {"pfa", "0.1"}})},
      {"scale", {{"x", {3, 5, 7}}}, {{"factor", "2-3j"}}},
      {"search", stream, radar("110", {{"coherent", "2"}, {"pfa", "0.5"}})},
      {"spectrum", {{"echo", {3000}}}, radar("500.25", {{"tx-window", "3:11"}, {"snr", "true"}})}};
}

enum class Storage { dense, fortran, spaced_backwards, integer_pairs };

/// Random values, and the place of the first among its bytes.
struct Stored {
  Stored(const Shape& shape, Storage storage, Index seed) {
    array = {.shape = shape, .encoding = native_encoding(ElementType::complex64)};
    const std::vector<Complex64> values = random_samples(2 * element_count(shape), seed);
    const auto all = std::as_bytes(std::span(values));
    bytes.assign(all.begin(), all.end());
    if (storage == Storage::integer_pairs) {
      array.shape.push_back(2);
      array.encoding = {.scalar = Scalar::int16, .stride = 2};
      auto* parts = reinterpret_cast<std::int16_t*>(bytes.data());
      for (const Complex64 value : values) *parts++ = static_cast<std::int16_t>(100 * value.re);
    }
    const Index rank = length_of(array.shape);
    Index stride = array.encoding.stride * (storage == Storage::spaced_backwards ? -2 : 1);
    array.strides.resize(rank);
    for (Index i = 0; i < rank; ++i) {
      const Index axis = storage == Storage::fortran ? i : rank - 1 - i;
      array.strides[axis] = std::exchange(stride, stride * array.shape[axis]);
    }
    if (stride < 0) first = -stride - array.encoding.stride;
  }

  MemoryArray array;
  std::vector<std::byte> bytes;
  Index first = 0;
};

class DeviceArrays : public DeviceTest {
 protected:
  /// The bytes of each of the result's arrays.
  std::map<std::string, std::vector<std::byte>> run(const Example& example, Storage storage,
                                                    bool on_device) {
    const std::shared_ptr<const ArrayDevice> device = arrays_on(session_.device());
    Request request{.operation = find_operation(example.operation),
                    .inputs = {place_in_memory({.device = device})},
                    .output = place_in_memory({.device = on_device ? device : nullptr})};
    request.set(example.options);
    std::vector<Stored> kept;
    for (const auto& [name, shape] : example.arrays) {
      Stored& stored = kept.emplace_back(shape, storage, length_of(kept));
      MemoryArray& array = request.inputs[0].arrays->arrays[name] = stored.array;
      std::byte* start = stored.bytes.data();
      array.on_device = on_device;
      if (on_device) {
        array.pages = device->allocate(length_of(stored.bytes));
        start = static_cast<std::byte*>(array.pages.get());
        device->upload(start, stored.bytes.data(), length_of(stored.bytes));
      }
      array.data = start + stored.first;
    }
    session_.run(request);

    std::map<std::string, std::vector<std::byte>> results;
    for (const auto& [name, array] : request.output.arrays->arrays) {
      EXPECT_EQ(array.on_device, on_device && array.shape.size() > 1) << name;
      const Index size = element_count(array.shape) * array.encoding.stride;
      const Buffer staging = session_.device().allocate_staging(size);
      const std::unique_ptr<Stream> stream = session_.device().make_stream();
      if (size > 0) stream->copy(staging.get(), array.data, size);
      stream->record()->wait();
      results[name].assign(staging.get(), staging.get() + size);
    }
    return results;
  }

  Session session_{{.device = parse_device_choice(GetParam()), .threads = 3}};
};

TEST_P(DeviceArrays, GiveTheResultsOfHostArraysHoweverTheyAreStored) {
  using enum Storage;
  for (const Example& example : examples()) {
    for (const Storage storage : {dense, fortran, spaced_backwards, integer_pairs}) {
      SCOPED_TRACE(fmt::format("{}, storage {}", example.operation, static_cast<int>(storage)));
      Example stated = example;
      const bool needs_telling = example.operation == "matmul" || example.operation == "scale";
      if (storage == integer_pairs && needs_telling)
        stated.options.emplace_back("complex-pairs", "true");
      const auto expected = run(stated, storage, false);
      const auto found = run(stated, storage, true);
      ASSERT_EQ(found.size(), expected.size());
      for (const auto& [name, bytes] : expected) EXPECT_TRUE(found.at(name) == bytes) << name;
    }
  }
}

TEST_P(DeviceArrays, SmallReadsAnywhereInALargeOneGiveItsValues) {
  using enum Storage;
  const std::shared_ptr<const ArrayDevice> device = arrays_on(session_.device());
  const Shape shape{1100, 1009};
  for (const Storage storage : {dense, fortran, spaced_backwards}) {
    const Stored stored(shape, storage, 1);
    const std::shared_ptr<void> copy = device->allocate(length_of(stored.bytes));
    auto* start = static_cast<std::byte*>(copy.get());
    device->upload(start, stored.bytes.data(), length_of(stored.bytes));
    const SourcePtr source = device->source({"x", shape, stored.array.encoding},
                                            {copy, start + stored.first}, stored.array.strides);
    // The boxes start in every row and column, in an order that jumps about.
    for (Index i = 0; i < shape[0]; ++i) {
      const Index row = i * 397 % shape[0];
      const Index column = i * 613 % shape[1];
      const Box box{{row, column},
                    {std::min(1 + i % 9, shape[0] - row), std::min(1 + i % 11, shape[1] - column)}};
      std::vector<Complex64> values(element_count(box.count));
      read_box(*source, box, values.data());
      for (Index j = 0; j < length_of(values); ++j) {
        const Index offset = (row + j / box.count[1]) * stored.array.strides[0] +
                             (column + j % box.count[1]) * stored.array.strides[1];
        ASSERT_TRUE(std::ranges::equal(
            std::as_bytes(std::span(values).subspan(j, 1)),
            std::span(stored.bytes).subspan(stored.first + offset, sizeof(Complex64))));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceArrays, testing::Values("cpu", "cuda"), device_name);

}  // namespace
}  // namespace gpuproc
