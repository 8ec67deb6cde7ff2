# frozen_string_literal: true

module Casebook
  # Values as DAP variables. The work is bounded by what is shown, not by the size of the value.
  # No method of the program's is called: an `inspect` may run a query or fill a cache.
  class Values
    TEXT_CHARS = 4000
    LINE_CHARS = 1000
    ITEMS = 30
    DEPTH = 3
    MAIN = TOPLEVEL_BINDING.receiver
    RUNS_INSPECT = ENV['CASEBOOK_RUN_REPR'] == '1'

    # Ruby's own `inspect` for these calls nothing that the program wrote.
    CORE = [NilClass, TrueClass, FalseClass, Integer, Float, Symbol, Rational, Complex, Regexp, MatchData, Time, Encoding,
            Proc, IO, Dir, Thread, Process::Status].map { |type| [type, type.instance_method(:inspect)] }.freeze
    DIGITS = Integer.instance_method(:inspect)
    # Nor does that of these, which are loaded later if at all.
    PURE = /\A(Date|DateTime|BigDecimal|Pathname|IPAddr|URI::\w+|Gem::Version|ActiveSupport::(TimeWithZone|Duration))\z/
    OWN = {
      String => %i[size [] inspect], Array => %i[size []], Hash => %i[size each_pair], Struct => %i[each_pair],
      Range => %i[begin end exclude_end?]
    }.to_h { |type, names| [type, names.to_h { |name| [name, type.instance_method(name)] }] }.freeze

    def self.type(value)
      name_of(Real::CLASS.bind_call(value))
    end

    def self.name_of(owner)
      Real::NAME.bind_call(owner) || (Class === owner ? '(anonymous class)' : '(anonymous module)')
    end

    # Whether Ruby can inspect it without reaching the program's code.
    def self.simple?(value)
      [NilClass, TrueClass, FalseClass, Integer, Float, Symbol].any? { |type| type === value } ||
        MAIN.equal?(value) || String.equal?(Real::CLASS.bind_call(value))
    end

    # The block gives a value the number by which its parts can be asked for.
    def initialize(&register)
      @register = register
    end

    def locals(binding)
      names = binding.local_variables.grep_v(/\A_\d\z/)
      pairs = names.map { |name| [name.to_s, binding.local_variable_get(name)] }
      receiver = binding.receiver
      pairs << ['self', receiver] unless MAIN.equal?(receiver)
      pairs + fields(receiver)
    end

    def parts(value, start, count)
      return members(value) unless size(value)
      return items(value, start, count).map { |key, item| [preview(key, 1), item] } if Hash === value

      items(value, start, count).map.with_index(start) { |item, at| [at.to_s, item] }
    end

    def variable(name, value, text = preview(value))
      size = size(value)
      has_parts = size ? size.positive? : !(String === value) && members(value).any?
      { name: name, value: text, type: type(value), indexedVariables: size,
        variablesReference: has_parts ? @register.call(value) : 0 }
    end

    def text(value, context)
      return preview(value) unless String === value && context != 'watch'

      context == 'log' ? String.new(value) : own(String, :inspect, value)
    end

    def type(value)
      Values.type(value)
    end

    def preview(value, depth = DEPTH)
      case value
      when Integer then DIGITS.bind_call(value)[0, TEXT_CHARS]
      when String then "#{own(String, :inspect, own(String, :[], value, 0, TEXT_CHARS))}#{'…' if long?(value)}"
      when Exception then "#<#{type(value)}: #{Errors.message(value, depth: [depth, 1].min)[0, TEXT_CHARS]}>"
      when Array then "[#{sequence(value, depth)}]"
      when Hash then "{#{pairs(value, depth)}}"
      when Range then range(value, depth)
      else set?(value) ? "Set[#{sequence(value, depth)}]" : described(value) || object(value, depth)
      end
    rescue StandardError, ScriptError, SystemStackError => e
      "#<#{type(value)}: inspect raised #{type(e)}>"
    end

    # `@name=value` for each field.
    def outline(value, depth, members = fields(value))
      list(members.first(ITEMS), members.size, depth) { |(name, one)| "#{name}=#{preview(one, depth - 1)}" }
    end

    private

    def own(type, name, value, *arguments, &block)
      OWN[type][name].bind_call(value, *arguments, &block)
    end

    def long?(text)
      own(String, :size, text) > TEXT_CHARS
    end

    def set?(value)
      Object.const_defined?(:Set) && !Object.autoload?(:Set) && ::Set === value
    end

    # How many items a collection has, and nil for anything else.
    def size(value)
      case value
      when Array then own(Array, :size, value)
      when Hash then own(Hash, :size, value)
      else ::Set.instance_method(:size).bind_call(value) if set?(value)
      end
    end

    def items(value, start, count)
      return Array.new(own(Array, :[], value, start, count) || []) if Array === value

      found = []
      each = Hash === value ? OWN[Hash][:each_pair] : ::Set.instance_method(:each)
      each.bind_call(value) do |item|
        break if found.size >= count

        found << item if (start -= 1).negative?
      end
      found
    end

    def sequence(value, depth)
      list(items(value, 0, ITEMS), size(value), depth) { |one| preview(one, depth - 1) }
    end

    def pairs(value, depth)
      list(items(value, 0, ITEMS), size(value), depth) do |(key, one)|
        name = preview(key, depth - 1)
        "#{Symbol === key ? "#{name[1..]}:" : "#{name} =>"} #{preview(one, depth - 1)}"
      end
    end

    def range(value, depth)
      ends = %i[begin end].map { |name| own(Range, name, value) }
      ends.map { |one| NilClass === one ? '' : preview(one, depth - 1) }.join(own(Range, :exclude_end?, value) ? '...' : '..')
    end

    # What a value says of itself, if it may be asked.
    def described(value)
      return 'main' if MAIN.equal?(value)

      method = own_inspect(value) if RUNS_INSPECT
      return method.call.to_s[0, TEXT_CHARS] if method
      return Values.name_of(value) if Module === value

      method = CORE.find { |type, _| type === value }&.last || pure_inspect(value)
      method.bind_call(value)[0, TEXT_CHARS] if method
    end

    def own_inspect(value)
      method = Real::METHOD.bind_call(value, :inspect)
      method unless %w[Kernel Struct Data].include?(Real::NAME.bind_call(method.owner))
    rescue NameError
      nil
    end

    def pure_inspect(value)
      return unless PURE.match?(type(value))

      method = Real::INSTANCE_METHOD.bind_call(Real::CLASS.bind_call(value), :inspect)
      method unless Kernel.equal?(method.owner) || Frames.user?(method.source_location&.first)
    end

    def object(value, depth)
      return "#<#{"#{type(value)} #{outline(value, depth, members(value))}".strip}>" unless Models.relation?(value)

      rows = Models.rows(value)
      "#<ActiveRecord::Relation of #{preview(Models.model(value), 0)}#{rows ? " #{preview(rows, depth)}" : ', not loaded'}>"
    end

    def fields(value)
      names = Real::FIELDS.bind_call(value).grep_v(/\A@__/)
      names.map { |name| [name.to_s, Real::FIELD.bind_call(value, name)] }
    end

    def members(value)
      return Models.columns(value) if Models.row?(value)
      return (Models.rows(value)&.then { |rows| [['rows', rows]] } || []) if Models.relation?(value)

      built_in(value).map { |name, item| [name.to_s, item] } + fields(value)
    end

    # What Ruby keeps outside the instance variables.
    def built_in(value)
      if Struct === value
        [].tap { |found| own(Struct, :each_pair, value) { |name, item| found << [name, item] } }
      elsif defined?(::Data.define) && ::Data === value
        ::Data.instance_method(:to_h).bind_call(value)
      elsif Exception === value
        { message: Errors.message(value), cause: Errors::CAUSE.bind_call(value) }.compact
      elsif type(value) == 'StringIO'
        { string: Real::CLASS.bind_call(value).instance_method(:string).bind_call(value) }
      else
        []
      end
    end

    def list(first, size, depth)
      return size.zero? ? '' : '…' if depth <= 0

      shown = []
      first.each { |item| shown << yield(item) if shown.sum(&:size) < LINE_CHARS }
      shown << "… #{size - shown.size} more" if size > shown.size
      shown.join(', ')
    end
  end
end
