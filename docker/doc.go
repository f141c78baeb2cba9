// Package docker holds Klamm's images and Compose files. Its tests build the images
// with buildah and run them in network namespaces; see docs/containers.md.
//
// It is not offered to other programs.
package docker
