# A checkout of pantile, built and ready to use or test.
#
#   docker build -t pantile .
#   docker run --rm -v "$PWD:/work" -w /work pantile pantile compile model.onnx -o out
#   docker run --rm pantile ./dev test
FROM debian:12

WORKDIR /opt/pantile
COPY . .
RUN ./dev build && ccache --clear && apt-get clean && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/pantile/build/bin:$PATH
CMD ["pantile", "--help"]
