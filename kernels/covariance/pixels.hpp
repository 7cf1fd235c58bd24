#pragma once

#include "core/index.hpp"
#include "kernels/covariance/matrix.hpp"

namespace gpuproc::polsar {

/// Element e of pixel p is float number offset[e] + p * stride[e] of a buffer.
struct Placement {
  Index offset[kMostElements];
  Index stride[kMostElements];

  [[nodiscard]] GPUPROC_HOST_DEVICE Index of(int element, Index pixel) const {
    return offset[element] + pixel * stride[element];
  }
};

/// A run of pixels from which kernels take matrices of `kind`.
struct Pixels {
  const float* data;
  /// Where the matrix elements lie. For channels, it holds the offsets of complex HH, HV, VH and
  /// VV, or of C2's two channels. A lone cross channel stands for both HV and VH.
  Placement placement;
  MatrixKind kind;
  bool are_channels;
  MatrixKind stored_kind;  ///< Unless they are channels.

  [[nodiscard]] GPUPROC_HOST_DEVICE float element(int e, Index pixel) const {
    return data[placement.of(e, pixel)];
  }
};

template <MatrixKind kKind>
struct ChannelLoader {
  static constexpr int kOrder = order_of(kKind);
  static constexpr int kElements = kOrder * kOrder;
  static constexpr bool kContiguous = true;  ///< Neighbouring pixels are neighbours in memory.

  GPUPROC_HOST_DEVICE static Complex64 channel(const Pixels& pixels, int index, Index pixel) {
    const float* plane = pixels.data + pixels.placement.offset[index];
#ifdef __CUDA_ARCH__
    const float2 value = __ldg(reinterpret_cast<const float2*>(plane) + pixel);
    return {value.x, value.y};
#else
    return {plane[2 * pixel], plane[2 * pixel + 1]};
#endif
  }

  GPUPROC_HOST_DEVICE static Matrix<kOrder> load(const Pixels& pixels, Index pixel) {
    const Complex64 hh = channel(pixels, 0, pixel);
    const Complex64 hv = channel(pixels, 1, pixel);
    if constexpr (kKind == MatrixKind::c2) {
      return outer_product<2>({hh, hv});
    } else {
      const Complex64 vh = channel(pixels, 2, pixel);
      const Complex64 vv = channel(pixels, 3, pixel);
      if constexpr (kKind == MatrixKind::c4) {
        return outer_product<4>({hh, hv, vh, vv});
      } else if constexpr (kKind == MatrixKind::c3) {
        return outer_product<3>({hh, (hv + vh) * kHalfRoot2, vv});
      } else {
        return outer_product<3>(
            {(hh + vv) * kHalfRoot2, (hh - vv) * kHalfRoot2, (hv + vh) * kHalfRoot2});
      }
    }
  }

  /// A channel that is not finite always shows on the diagonal.
  GPUPROC_HOST_DEVICE static float span(const Matrix<kOrder>& m) { return m.span(); }
};

template <int kStoredOrder, int kWantedOrder = kStoredOrder>
struct MatrixLoader {
  static constexpr int kOrder = kWantedOrder;
  static constexpr int kElements = kOrder * kOrder;
  static constexpr bool kContiguous = false;

  GPUPROC_HOST_DEVICE static Matrix<kOrder> load(const Pixels& pixels, Index pixel) {
    Matrix<kStoredOrder> m;
    GPUPROC_UNROLLED
    for (int e = 0; e < kStoredOrder * kStoredOrder; ++e) {
      m.element[e] = pixels.element(e, pixel);
    }
    if constexpr (kOrder != 3) {
      return m;
    } else if constexpr (kStoredOrder == 4) {
      return pixels.kind == MatrixKind::t3 ? t3_of_c3(c3_of_c4(m)) : c3_of_c4(m);
    } else {
      if (pixels.kind == pixels.stored_kind) return m;
      return pixels.kind == MatrixKind::t3 ? t3_of_c3(m) : c3_of_t3(m);
    }
  }

  GPUPROC_HOST_DEVICE static float span(const Matrix<kOrder>& m) { return m.checked_span(); }
};

/// Intensities always lie in dense planes.
template <int kChannels>
struct IntensityLoader {
  static constexpr int kOrder = kChannels;
  static constexpr int kElements = kChannels;
  static constexpr bool kContiguous = true;

  GPUPROC_HOST_DEVICE static Intensities<kOrder> load(const Pixels& pixels, Index pixel) {
    Intensities<kOrder> m;
    GPUPROC_UNROLLED
    for (int e = 0; e < kOrder; ++e) m.element[e] = pixels.data[pixels.placement.offset[e] + pixel];
    return m;
  }

  GPUPROC_HOST_DEVICE static float span(const Intensities<kOrder>& m) { return m.span(); }
};

/// Calls use(loader) with the loader that suits `pixels`.
template <class Use>
void with_loader(const Pixels& pixels, const Use& use) {
  const bool channels = pixels.are_channels;
  if (pixels.kind == MatrixKind::diagonal1) {
    use(IntensityLoader<1>());
  } else if (pixels.kind == MatrixKind::diagonal2) {
    use(IntensityLoader<2>());
  } else if (is_diagonal(pixels.kind)) {
    pixels.kind == MatrixKind::diagonal3 ? use(IntensityLoader<3>()) : use(IntensityLoader<4>());
  } else if (pixels.kind == MatrixKind::c2) {
    channels ? use(ChannelLoader<MatrixKind::c2>()) : use(MatrixLoader<2>());
  } else if (pixels.kind == MatrixKind::c4) {
    channels ? use(ChannelLoader<MatrixKind::c4>()) : use(MatrixLoader<4>());
  } else if (!channels) {
    pixels.stored_kind == MatrixKind::c4 ? use(MatrixLoader<4, 3>()) : use(MatrixLoader<3>());
  } else if (pixels.kind == MatrixKind::c3) {
    use(ChannelLoader<MatrixKind::c3>());
  } else {
    use(ChannelLoader<MatrixKind::t3>());
  }
}

}  // namespace gpuproc::polsar
