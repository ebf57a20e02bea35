import numpy as np

from operator_cases.case import FLOAT32, ONE_STEP, Case, cases_of


@cases_of("Resize", seeds=20)
def resize(r, op):
    coordinates = r.in_turn("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize")
    mode = r.in_turn('"nearest"', '"nearest", nearest_mode = "floor"', '"linear"', '"cubic"')
    node = f'{op}<mode = {mode}, coordinate_transformation_mode = "{coordinates}">'
    tensors = {"x": r.normal(1, 2, *r.size(4, 99, 2)), "roi": np.float32([0, 0, 0.2, -0.1, 1, 1, 0.9, 1.2])}
    if r.size(0, 1) and coordinates != "tf_crop_and_resize":
        return Case(
            f"{node}(x, , scales)", tensors | {"scales": np.float32([1, 1, *r.random.choice([0.5, 0.7, 1.5, 2, 3], 2)])}
        )
    return Case(f"{node}(x, roi, , sizes)", tensors | {"sizes": np.array([1, 2, *r.size(2, 199, 2)])})


@cases_of("Upsample", seeds=2)
def upsample(r, op):
    tensors = {"x": r.normal(1, 2, 9, 7), "scales": np.float32([1, 1, 2, 3])}
    return Case(
        f'{op}<mode = "{r.in_turn("nearest", "linear")}">(x, scales)',
        tensors | {"slope": np.float32(1.00005)},
        opset=9,
        fault="y = Mul(t, slope)",
    )


@cases_of("GridSample", seeds=18)
def grid_sample(r, op):
    mode, padding = r.in_turn("linear", "nearest", "cubic"), ("zeros", "border", "reflection")[r.seed // 3 % 3]
    axes = 2 if mode == "cubic" else r.size(2, 3)
    grid = r.uniform(-1.3, 1.3, 2, *r.size(4, 12, axes), axes)
    node = f'{op}<mode = "{mode}", padding_mode = "{padding}", align_corners = {r.seed // 9}>(x, grid)'
    return Case(node, {"x": r.normal(2, 3, *r.size(3, 30, axes)), "grid": grid}, fed=("grid",))


@cases_of("AffineGrid", seeds=4)
def affine_grid(r, op):
    axes = r.in_turn(2, 3)
    tensors = {"x": r.normal(2, axes, axes + 1), "size": np.array([2, 1, *r.size(2, 20, axes)])}
    return Case(f"{op}<{r.flags('align_corners')}>(x, size)", tensors)


@cases_of("DeformConv", seeds=4)
def deformable(r, op):
    groups, offset_groups = r.size(1, 2, 2)
    tensors = {"x": r.normal(2, 4, 9, 9), "w": r.normal(6, 4 // groups, 3, 3), "b": r.normal(6)}
    tensors |= {"offset": r.normal(2, offset_groups * 18, 5, 5), "mask": r.uniform(0, 1, 2, offset_groups * 9, 5, 5)}
    node = f"{op}<group = {groups}, offset_group = {offset_groups}, pads = [1, 1, 1, 1], strides = [2, 2]>"
    return Case(f"{node}(x, w, offset, b, mask)", tensors, opset=22)


def boxes(r, count, size):
    corners = r.uniform(0, size, count, 2)
    return np.concatenate([corners, corners + r.uniform(1, size / 2, count, 2)], axis=1)


@cases_of("RoiAlign", seeds=8)
def roi_align(r, op):
    attributes = (
        f'mode = "{r.in_turn("avg", "avg", "max")}", sampling_ratio = {r.in_turn(0, 2)}, spatial_scale = 0.25, '
    )
    attributes += f'coordinate_transformation_mode = "{r.one_of("half_pixel", "output_half_pixel")}"'
    tensors = {
        "x": r.normal(2, 3, 25, 30) + 1,
        "rois": boxes(r, 30, 90),
        "images": r.integers(np.int64, 30, low=0, high=1),
    }
    return Case(f"{op}<output_height = 3, output_width = 7, {attributes}>(x, rois, images)", tensors, engines=FLOAT32)


@cases_of("MaxRoiPool")
def roi_pool(r, op):
    rois = np.concatenate([np.zeros((60, 1), np.float32), boxes(r, 60, 90)], axis=1)
    tensors = {"x": r.normal(1, 3, 25, 30), "rois": rois}
    return Case(f"{op}<pooled_shape = [3, 7], spatial_scale = 0.25>(x, rois)", tensors, engines=FLOAT32)


@cases_of("NonMaxSuppression", seeds=4)
def suppression(r, op):
    # Whole coordinates give overlaps that equal the limit.
    x = boxes(r, 600, 30).round(r.in_turn(0, 0, 5, 5)).reshape(2, 300, 4)
    tensors = {
        "x": x,
        "scores": r.uniform(0, 1, 2, 3, 300),
        "most": [40],
        "iou": np.float32([0.4]),
        "least": np.float32([0.2]),
    }
    node = f"{op}<center_point_box = {r.in_turn(0, 1)}>(x, scores, most, iou, least)"
    return Case(node, tensors, fault=ONE_STEP, engines=FLOAT32)


@cases_of("Col2Im")
def col2im(r, op):
    tensors = {"x": r.normal(2, 18, 30), "image": [9, 10], "block": [3, 2]}
    return Case(f"{op}<pads = [1, 1, 1, 1], strides = [2, 2]>(x, image, block)", tensors)


@cases_of("DFT", seeds=8)
def fourier(r, op):
    length = r.in_turn(64, 1024, 30, 101)
    parts, flags = r.one_of((1, "onesided = 1"), (1, "onesided = 0"), (2, "inverse = 0"), (2, "inverse = 1"))
    return Case(f"{op}<{flags}>(x)", {"x": r.normal(3, length, parts)}, gain=1.00005 if length % 32 == 0 else 1.001)


@cases_of("STFT", seeds=2)
def short_time_fourier(r, op):
    tensors = {"x": r.normal(2, 700, 1), "step": 48, "window": np.hanning(r.in_turn(128, 64)).astype(np.float32)}
    return Case(f"{op}(x, step, window)", tensors)


@cases_of("HannWindow", "HammingWindow", "BlackmanWindow", seeds=2)
def window(r, op):
    return Case(f"{op}<periodic = {r.in_turn(0, 1)}>(x)", {"x": np.array(r.size(5, 999))}, engines=FLOAT32)


@cases_of("MelWeightMatrix", seeds=2)
def mel(r, op):
    tensors = {
        "x": np.array(r.size(8, 80)),
        "length": 512,
        "rate": 16000,
        "low": np.float32(20),
        "high": np.float32(7600),
    }
    return Case(f"{op}(x, length, rate, low, high)", tensors)
