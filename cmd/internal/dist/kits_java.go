package main

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

const (
	javaDir = "testkits/java"
	// mavenDir is laid out as a Maven repository, which Maven and Gradle can read from a file: URL.
	mavenDir = "maven"
)

// packJars packs the classes, their sources, and each binary under its platform as a classifier.
func packJars(binaries []binary, version kitVersion) (files []member, err error) {
	classes, err := compileJava()
	if err != nil {
		return nil, err
	}
	sources, err := readTree(javaDir+"/src/main/java", `.*\.java`)
	if err != nil {
		return nil, err
	}
	pom, err := os.ReadFile(javaDir + "/pom.xml")
	if err != nil {
		return nil, err
	}
	add := func(suffix string, data []byte) {
		path := fmt.Sprintf("%s/io/klamm/klamm-test/%s/klamm-test-%[2]s%s", mavenDir, version.semantic, suffix)
		sum := fmt.Appendf(nil, "%x", sha1.Sum(data))
		files = append(files, member{path, 0o644, data}, member{path + ".sha1", 0o644, sum})
	}
	addJar := func(suffix string, notices []byte, content ...member) {
		jar, failure := writeZip("", slices.Concat([]member{
			{"META-INF/MANIFEST.MF", 0o644, []byte("Manifest-Version: 1.0\r\n\r\n")},
			{"META-INF/" + noticesName, 0o644, notices},
		}, content), binaries[0].committed)
		add(suffix+".jar", jar)
		err = errors.Join(err, failure)
	}
	add(".pom", bytes.Replace(pom, []byte("<version>0.0.0<"), []byte("<version>"+version.semantic+"<"), 1))
	addJar("", noNotices, classes...)
	addJar("-sources", noNotices, sources...)
	for _, b := range binaries {
		classifier := b.system + "-" + b.arch
		dir := "META-INF/klamm/" + classifier + "/"
		addJar("-"+classifier, b.notices, member{dir + b.binaryName(), 0o755, b.data},
			member{dir + "sha256", 0o644, fmt.Appendf(nil, "%x", sha256.Sum256(b.data))})
	}
	return files, err
}

func compileJava() ([]member, error) {
	if err := os.RemoveAll(javaDir + "/target"); err != nil {
		return nil, err
	}
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "compile")
	maven.Dir, maven.Stdout, maven.Stderr = javaDir, os.Stderr, os.Stderr
	if err := maven.Run(); err != nil {
		return nil, fmt.Errorf("cannot compile the Java kit, which needs Maven and a JDK: %w", err)
	}
	return readTree(javaDir+"/target/classes", ".*")
}
