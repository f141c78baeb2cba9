package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/apipb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// standardFile returns one of the files that come with protoc, or nil. No reference replaces them.
func standardFile(path string) protoreflect.FileDescriptor {
	for _, file := range []protoreflect.FileDescriptor{
		anypb.File_google_protobuf_any_proto, apipb.File_google_protobuf_api_proto,
		descriptorpb.File_google_protobuf_descriptor_proto, durationpb.File_google_protobuf_duration_proto,
		emptypb.File_google_protobuf_empty_proto, fieldmaskpb.File_google_protobuf_field_mask_proto,
		sourcecontextpb.File_google_protobuf_source_context_proto, structpb.File_google_protobuf_struct_proto,
		timestamppb.File_google_protobuf_timestamp_proto, typepb.File_google_protobuf_type_proto,
		wrapperspb.File_google_protobuf_wrappers_proto,
	} {
		if file.Path() == path {
			return file
		}
	}
	return nil
}

const metaPath = "confluent/meta.proto"

// commonSource declares the other files that Confluent's clients import without a reference.
// Only their names, types and numbers matter here.
func commonSource(path string) string {
	slash := strings.LastIndexByte(path, '/')
	declarations := commonDeclarations(strings.TrimSuffix(path, ".proto"))
	if declarations == "" || !strings.HasSuffix(path, ".proto") {
		return ""
	}
	return fmt.Sprintf(`syntax = "proto3"; package %s; %s`, strings.ReplaceAll(path[:slash], "/", "."), declarations)
}

func commonDeclarations(name string) string {
	switch name {
	case "confluent/meta":
		text := importing("descriptor") +
			messageOf("Meta", "string doc", "map<string, string> params", "repeated string tags",
				"repeated Rule rules") +
			messageOf("Rule", "string name", "string doc", "string expr", "string sql")
		for _, target := range []string{"File", "Message", "Field", "Enum", "Enum_Value"} {
			text += fmt.Sprintf("extend google.protobuf.%sOptions { Meta %s_meta = 1088; }",
				strings.ReplaceAll(target, "_", ""), strings.ToLower(target))
		}
		return text
	case "confluent/type/decimal":
		return messageOf("Decimal", "bytes value", "uint32 precision", "int32 scale")
	case "confluent/type/variant":
		return messageOf("Variant", "bytes metadata", "bytes value")
	}
	if short, ok := strings.CutPrefix(name, "google/type/"); ok {
		return googleCalendarType(short) + googleOtherType(short)
	}
	return ""
}

func googleCalendarType(name string) string {
	switch name {
	case "calendar_period":
		return enumOf("CalendarPeriod", "CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR")
	case "date":
		return messageOf("Date", "int32 year", "int32 month", "int32 day")
	case "datetime":
		return importing("duration") + `message DateTime {
			int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5; int32 seconds = 6;
			int32 nanos = 7; oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }` +
			messageOf("TimeZone", "string id", "string version")
	case "dayofweek":
		return enumOf("DayOfWeek", "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY")
	case "interval":
		return importing("timestamp") +
			messageOf("Interval", "google.protobuf.Timestamp start_time", "google.protobuf.Timestamp end_time")
	case "month":
		return enumOf("Month", "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER "+
			"OCTOBER NOVEMBER DECEMBER")
	case "timeofday":
		return messageOf("TimeOfDay", "int32 hours", "int32 minutes", "int32 seconds", "int32 nanos")
	}
	return ""
}

func googleOtherType(name string) string {
	switch name {
	case "color":
		return importing("wrappers") +
			messageOf("Color", "float red", "float green", "float blue", "google.protobuf.FloatValue alpha")
	case "decimal":
		return messageOf("Decimal", "string value")
	case "expr":
		return messageOf("Expr", "string expression", "string title", "string description", "string location")
	case "fraction":
		return messageOf("Fraction", "int64 numerator", "int64 denominator")
	case "latlng":
		return messageOf("LatLng", "double latitude", "double longitude")
	case "money":
		return messageOf("Money", "string currency_code", "int64 units", "int32 nanos")
	case "phone_number":
		return "message PhoneNumber {" + messageOf("ShortCode", "string region_code", "string number") +
			"oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }"
	case "postal_address":
		return messageOf("PostalAddress", "int32 revision", "string region_code", "string language_code",
			"string postal_code", "string sorting_code", "string administrative_area", "string locality",
			"string sublocality", "repeated string address_lines", "repeated string recipients", "string organization")
	case "quaternion":
		return messageOf("Quaternion", "double x", "double y", "double z", "double w")
	}
	return ""
}

func importing(standard string) string { return `import "google/protobuf/` + standard + `.proto";` }

func messageOf(name string, fields ...string) string { return "message " + name + numbered(1, fields) }

func enumOf(name, values string) string { return "enum " + name + numbered(0, strings.Fields(values)) }

func numbered(first int, members []string) string {
	body := "{"
	for i, member := range members {
		body += fmt.Sprintf("%s = %d;", member, first+i)
	}
	return body + "}"
}
