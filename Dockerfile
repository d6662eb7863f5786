FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/ol-agent ./cmd/ol-agent && mkdir /out/state

# Holds certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ol-agent /usr/local/bin/ol-agent
COPY --from=build --chown=nonroot:nonroot /out/state /var/lib/ol-agent
ENV AIRFLOW__OL_AGENT__STATE=/var/lib/ol-agent
VOLUME /var/lib/ol-agent
# To publish it, set AIRFLOW__OL_AGENT__LISTEN=0.0.0.0:8795 and AIRFLOW__OL_AGENT__PAGE_TOKEN.
EXPOSE 8795
ENTRYPOINT ["/usr/local/bin/ol-agent"]
CMD ["run"]
