// Package browser tests the web console in headless Chromium. It is a module of
// its own, so that the broker does not depend on a browser driver.
//
// It is not offered to other programs.
package browser
