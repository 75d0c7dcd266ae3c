"""Image files. The inputs were written by Pillow, so that both sides read the same bytes."""

import base64

import numpy as np
from oracle import case, ints

FILES = {
    "rgb.png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAASFvFNAAAAHElEQVR4nGNYo1/q/Psw52VRRpVwNxPTL32zZQFP"
        "uAeoBBNApgAAAABJRU5ErkJggg=="
    ),
    "gray.png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAAAAAC4HznGAAAAEElEQVR4nGOMSTrM8mrrZwAN2gQZuboZcwAAAABJ"
        "RU5ErkJggg=="
    ),
    "rgba.png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAYAAACddGYaAAAAI0lEQVR4nGNYo196wPn34XTOy6KfGFXC3W6YmH55"
        "2Tdb9i0AnbkMb2nJskkAAAAASUVORK5CYII="
    ),
    "palette.png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACAgMAAADgGo6JAAAADFBMVEUm52xYjDokV0bJK2Yik1ViAAAADElEQVR4"
        "nGM4wHQHAAMkAZ8/ENLeAAAAAElFTkSuQmCC"
    ),
    "keyed_palette.png": (
        "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACAgMAAADgGo6JAAAADFBMVEUm52xYjDokV0bJK2Yik1ViAAAAAnRSTlP/"
        "AOW3MEoAAAAMSURBVHicYzjAdAcAAyQBnz8Q0t4AAAAASUVORK5CYII="
    ),
    "rgb.jpeg": (
        "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIs"
        "IxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/2wBDAQkJCQwLDBgNDRgyIRwhMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIy"
        "MjIyMjIyMjIyMjIyMjIyMjIyMjIyMjIyMjL/wAARCAALAA0DASIAAhEBAxEB/8QAFAABAAAAAAAAAAAAAAAAAAAA"
        "Bv/EAB8QAAAEBwEAAAAAAAAAAAAAAAACBCMDBQYREzOhIv/EABUBAQEAAAAAAAAAAAAAAAAAAAEG/8QAGxEAAQQD"
        "AAAAAAAAAAAAAAAAAAECAwUGFCH/2gAMAwEAAhEDEQA/AAktpW9m+BYkpJrXwKZUmg+WyhijSwMOsok9x0vVHH76"
        "ZGH/2Q=="
    ),
    "two.gif": (
        "R0lGODdhAwACAIEAAMxOxMNnCdMV8mhDXiwAAAAAAwACAAAICQAHCAggYACAgAAsAAAAAAMAAgCBhdrWCZRzJ1eu"
        "OU93CAkAAQgQMCAAgIAAOw=="
    ),
    "rgb.bmp": (
        "Qk1OAAAAAAAAADYAAAAoAAAAAwAAAAIAAAABABgAAAAAABgAAADEDgAAxA4AAAAAAAAAAAAARlckOoxYVyfmAAAA"
        "dS+sw/tDFdMJAAAA"
    ),
    "rgba.bmp": (
        "Qk1OAAAAAAAAADYAAAAoAAAAAwAAAAIAAAABACAAAAAAABgAAADEDgAAxA4AAAAAAAAAAAAARlck2DqMWMFXJ+au"
        "dS+swMP7Q2cV0wny"
    ),
}


def file(name):
    return np.array(base64.b64decode(FILES[name]), object)


def on(name, function, *inputs, **options):
    case(name, lambda tf, *xs: function(tf.image, *xs), *inputs, order=0, names=False, **options)


for name in "rgb", "gray", "rgba", "keyed_palette":
    on(
        f"png/{name}",
        lambda im, x: [im.decode_png(x, n) for n in (0, 1, 3, 4)],
        file(f"{name}.png"),
    )
on("png/palette", lambda im, x: [im.decode_png(x, n) for n in (0, 1, 3)], file("palette.png"))
for channels in 1, 2, 3, 4:
    on(
        f"png/deep{channels}",
        lambda im, x: [im.decode_png(im.encode_png(x), dtype=t) for t in ("uint8", "uint16")],
        ints(3, 2, channels, high=2**16, dtype="uint16"),
    )
on(
    "png/round_trip",
    lambda im, x: im.decode_png(im.encode_png(x, 9), dtype="uint16"),
    ints(3, 2, 3, dtype="uint8"),
)
on(
    "jpeg",
    lambda im, x: [
        *(im.decode_jpeg(x, n, dct_method="INTEGER_ACCURATE") for n in (0, 1)),
        im.decode_jpeg(x, ratio=2, dct_method="INTEGER_ACCURATE"),
        im.decode_jpeg(x, fancy_upscaling=False),
        *(im.decode_jpeg(x, n, ratio) for n in (0, 1) for ratio in (1, 2, 4, 8)),
        im.decode_image(x),
        im.extract_jpeg_shape(x),
        im.is_jpeg(x),
    ],
    file("rgb.jpeg"),
)
on(
    "jpeg/window",
    lambda im, x: im.decode_and_crop_jpeg(x, [1, 2, 5, 4], 1, dct_method="INTEGER_ACCURATE"),
    file("rgb.jpeg"),
)
on(
    "jpeg/encode",
    lambda im, x: [
        im.encode_jpeg(x, quality=70, density_unit="cm"),
        im.encode_jpeg(x, chroma_downsampling=False, optimize_size=True, xmp_metadata="about"),
    ],
    ints(8, 8, 3, high=256, dtype="uint8"),
)
on("jpeg/really_png", lambda im, x: im.decode_jpeg(x, 3), file("rgb.png"))
on(
    "jpeg/cut",
    lambda im, x: im.decode_jpeg(x),
    np.array(file("rgb.jpeg").item()[:-20], object),
    raises="Invalid JPEG data",
)
on("jpeg/text", lambda im, x: im.decode_jpeg(x), "cat.jpg", raises="Expected image")
on(
    "gif",
    lambda im, x: [im.decode_gif(x), im.decode_image(x, expand_animations=False)],
    file("two.gif"),
)
on("gif/as_still", lambda im, x: im.decode_png(x), file("two.gif"), raises="animated gifs")
for name in "rgba.png", "two.gif", "rgb.bmp", "rgba.bmp":
    on(
        f"any/{name}",
        lambda im, x: [im.decode_image(x), im.decode_image(x, dtype="float32")],
        file(name),
    )
